/* Build scripts take this file as the sign that a conduit is installed. */
#include <gasnetex.h>
