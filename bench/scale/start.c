/* Starts, attaches and ends. Each rank prints the kilobytes of private memory that it then has. */
#include <gasnetex.h>

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    gex_Client_t client;
    gex_EP_t endpoint;
    gex_TM_t world;
    gex_Segment_t segment;
    char line[256];
    if (gex_Client_Init(&client, &endpoint, &world, "START", &argc, &argv, 0) != GASNET_OK ||
        gex_Segment_Attach(&segment, world, GASNET_PAGESIZE) != GASNET_OK)
        return 1;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    while (file && fgets(line, sizeof line, file))
        if (!strncmp(line, "Anonymous:", 10)) fputs(line, stdout);
    return !file;
}
