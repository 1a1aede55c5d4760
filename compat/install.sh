#!/usr/bin/env bash
# The install tree. Run it through `make install` and `make uninstall`, which set its environment.
#
# Both actions walk the same list, `each_file`, so they cannot drift apart.
set -euo pipefail
shopt -s nullglob
umask 022

readonly action=$1 built=${2-}
readonly conduits=(smp udp mpi ibv ucx ofi) modes=(seq parsync par)

# Prints the folder that the variable $1 names, as an absolute path.
folder_setting() {
    local path=${!1}
    [[ $path != \~/* ]] || path=$HOME/${path#\~/}
    path=$(realpath --canonicalize-missing --no-symlinks -- "${path:-/}")
    if [[ $path == *[,:\;\$\#\'\"\\\`$'\n']* ]]; then
        echo "$1=$path cannot be written into compiler flags: choose a path without , : ; \$ # \\ or quotes" >&2
        return 1
    fi
    echo "${path%/}"
}

# Escapes a path for pkg-config, and for the shell that make starts.
escaped() {
    local text=$1 special
    for special in ' ' '&' '|' '<' '>' '(' ')' '*' '?' '[' ']' '{' '}' '!'; do
        text=${text//"$special"/"\\$special"}
    done
    echo "$text"
}

# Some clients compare the compiler's real path with their own, so a bare name will not do.
with_full_path() {
    local program=${1%% *}
    echo "$(command -v "$program" || echo "$program")${1#"$program"}"
}

prefix=$(folder_setting PREFIX)
libdir=$(folder_setting LIBDIR)
readonly prefix libdir bindir=$prefix/bin includedir=$prefix/include
readonly source_tree=$prefix/share/gasnet/source-tree anchor=$libdir/gasnet/anchor.so

if [[ $action == libdir-from-bin ]]; then
    exec realpath --canonicalize-missing --no-symlinks --relative-to="$bindir" -- "$libdir"
fi

# What replaces each @NAME@ in the templates.
declare -A value=(
    [VERSION]=$(awk '$2 == "GASNETI_RELEASE_VERSION" { print $3 }' include/gasnet_config.h)
    [SPEC_MAJOR]=$(awk '$2 == "GASNETI_EX_SPEC_VERSION_MAJOR" { print $3 }' include/gasnet_config.h)
    [SPEC_MINOR]=$(awk '$2 == "GASNETI_EX_SPEC_VERSION_MINOR" { print $3 }' include/gasnet_config.h)
    [RAW_PREFIX]=$prefix
    [RAW_LIBDIR]=$libdir
    [PREFIX]=$(escaped "$prefix")
    [LIBDIR]=$(escaped "$libdir")
    [CLIENT_CC]=$(with_full_path "$CC")
    [CLIENT_CXX]=$(with_full_path "$CXX")
    [STATIC_LIBS]='-ldl -lpthread -lm -lrt -lutil'
)
# Caffeine takes the folder above the first -L for the prefix, wherever the library really is.
value[LIBDIRS]=-L${value[PREFIX]}/lib
[[ $libdir == "$prefix/lib" ]] || value[LIBDIRS]+=" -L${value[LIBDIR]}"
case $libdir in
/usr/lib | /usr/lib64 | /usr/lib/*-linux-gnu) # The loader searches these unasked.
    value+=([RPATH]='' [ANCHOR]='' [BY_RUN_PATH]='')
    ;;
*)
    value[RPATH]=-Wl,-rpath,${value[LIBDIR]}
    value[ANCHOR]="AS_NEEDED(\"$anchor\") "
    # A build that keeps the run path keeps this -Wl word too, and then has no use for the anchor.
    # pkgconf loses the escapes of two such words in a row, so another stands between them.
    value[BY_RUN_PATH]=" -lpthread -Wl,-L${value[LIBDIR]},-lgasnet"
    ;;
esac
value[CONDUITS]=${conduits[*]}

make_room() {
    [[ -d $DESTDIR${1%/*} ]] || mkdir -p "$DESTDIR${1%/*}"
}

# copy MODE FOLDER FILE...
install_copy() {
    install -C -D -m "$1" -t "$DESTDIR$2" "${@:3}"
}

# rename MODE FILE PATH
install_rename() {
    install -C -D -m "$1" "$2" "$DESTDIR$3"
}

# link TARGET PATH
install_link() {
    [[ -L $DESTDIR$2 && $DESTDIR$2 -ef $DESTDIR${2%/*}/$1 ]] || { make_room "$2" && ln -sfn "$1" "$DESTDIR$2"; }
}

# render TEMPLATE PATH. An unchanged file keeps its date, so that clients are not rebuilt.
install_render() {
    local text old='' name
    IFS= read -r -d '' text <"compat/$1" || true
    for name in "${!value[@]}"; do
        text=${text//"@$name@"/"${value[$name]}"}
    done
    # An earlier release had links where some of these files now are.
    [[ ! -L $DESTDIR$2 ]] || rm "$DESTDIR$2"
    [[ ! -f $DESTDIR$2 ]] || IFS= read -r -d '' old <"$DESTDIR$2" || true
    [[ $text != "$old" ]] || return 0
    make_room "$2"
    printf %s "$text" >"$DESTDIR$2"
    [[ ! -x compat/$1 ]] || chmod 755 "$DESTDIR$2"
}

# anchor PATH. Chapel and Realm take -lgasnet-CONDUIT-MODE for a static library, and drop its run
# path. The anchor is a stand-in that they link against: it has the library's functions, and the
# library's full path for a name, which the linker writes into the program.
install_anchor() {
    [[ ! $DESTDIR$1 -nt $DESTDIR$libdir/libgasnet.so.1 ]] || return 0
    make_room "$1"
    # shellcheck disable=SC2086 # CC may hold options.
    nm --dynamic --defined-only "$built/libgasnet.so" | awk '$2 == "T" { print "void " $3 "(void) {}" }' |
        $CC -x c - -w -shared -nostdlib -Xlinker -soname -Xlinker "$libdir/libgasnet.so.1" -o "$DESTDIR$1"
}

# Removes a file, then the folders that this leaves empty, short of those that every prefix has.
remove() {
    local folder=${1%/*}
    rm -f "$DESTDIR$1"
    while [[ $folder == "$prefix"/*/* && $folder != "$libdir" && -d $DESTDIR$folder ]]; do
        rmdir --ignore-fail-on-non-empty "$DESTDIR$folder"
        folder=${folder%/*}
    done
}

uninstall_copy() {
    local file
    for file in "${@:3}"; do remove "$2/${file##*/}"; done
}
uninstall_rename() { remove "$3"; }
uninstall_link() { remove "$2"; }
uninstall_render() { remove "$2"; }
uninstall_anchor() { remove "$1"; }

copy() { (($# < 3)) || "${action}_copy" "$@"; }
rename() { "${action}_rename" "$@"; }
link() { "${action}_link" "$@"; }
render() { "${action}_render" "$@"; }

library_alias() {
    render templates/alias.so.in "$libdir/lib$1.so"
    link libgasnet.a "$libdir/lib$1.a"
}

libraries() {
    rename 755 "$built/libgasnet.so" "$libdir/libgasnet.so.1"
    link libgasnet.so.1 "$libdir/libgasnet.so"
    copy 644 "$libdir" "$built/libgasnet.a"
    [[ -z ${value[ANCHOR]} ]] || "${action}_anchor" "$anchor"
    library_alias amudp
}

commands() {
    local name
    for name in tools/gasnetrun tools/upcc; do
        [[ ! -d $name ]] || copy 755 "$bindir" "$built/${name##*/}"
    done
    copy 644 "$prefix/share/man/man1" man/*.1
    [[ ! -f $built/upcrun ]] || copy 755 "$bindir" "$built/upcrun" "$built/upc_trace"
    for name in "${conduits[@]/#/gasnetrun_}" amudprun; do
        link gasnetrun "$bindir/$name"
        link gasnetrun.1 "$prefix/share/man/man1/$name.1"
    done
}

headers() {
    local folder
    copy 644 "$includedir" include/*.h compat/include/*.h
    for folder in include/*/ compat/include/*/; do
        copy 644 "$includedir/$(basename "$folder")" "$folder"*.h
    done
    # In a folder of its own, where it cannot shadow the mpi.h of a real MPI.
    copy 644 "$includedir/mpinu" compat/mpinu/*.h
}

# Every conduit and threading mode is the one library under another name.
conduit_files() {
    local conduit mode
    for conduit in "${conduits[@]}"; do
        value[CONDUIT]=$conduit
        value[CONDUIT_MACRO]=GASNET_CONDUIT_${conduit^^}
        value+=([SPAWNER]=pmi [FORKS]=0)
        [[ $conduit != smp ]] || value+=([SPAWNER]=fork [FORKS]=1)
        copy 644 "$includedir/$conduit-conduit" compat/templates/gasnet_core.h
        render templates/gasnet_conduit.h.in "$includedir/$conduit-conduit/gasnet_conduit.h"
        for mode in "${modes[@]}"; do
            value[MODE]=$mode
            value[DEFINES]="-D_GNU_SOURCE=1 -D${value[CONDUIT_MACRO]}=1 -DGASNET_${mode^^}"
            [[ $mode == seq ]] || value[DEFINES]+=' -D_REENTRANT'
            library_alias "gasnet-$conduit-$mode"
            render templates/conduit.mak.in "$includedir/$conduit-conduit/$conduit-$mode.mak"
            render templates/conduit.pc.in "$libdir/pkgconfig/gasnet-$conduit-$mode.pc"
        done
    done
}

tools_files() {
    local mode
    for mode in seq par; do
        value[MODE]=$mode
        value[DEFINES]='-D_GNU_SOURCE=1 -DGASNETT_THREAD_SINGLE'
        [[ $mode == seq ]] || value[DEFINES]='-D_GNU_SOURCE=1 -DGASNETT_THREAD_SAFE -D_REENTRANT'
        library_alias "gasnet_tools-$mode"
        render templates/tools.mak.in "$includedir/gasnet_tools-$mode.mak"
        render templates/tools.pc.in "$libdir/pkgconfig/gasnet_tools-$mode.pc"
    done
}

# module NAME LIBRARY EXTRA_CFLAGS DESCRIPTION
module() {
    value+=([NAME]=$1 [LIBRARY]=$2 [EXTRA_CFLAGS]=$3 [DESCRIPTION]=$4 [EXTRA_LIBS]='')
    [[ $2 == gasnet ]] || value[EXTRA_LIBS]=${value[BY_RUN_PATH]}
    render templates/module.pc.in "$libdir/pkgconfig/$1.pc"
}

build_system_files() {
    local name
    module gasnet gasnet '' 'GASNet-EX and GASNet-1 communication library'
    module amudp amudp '-DAMUDP=1 ' 'The AM-2 interface of AMUDP'
    module mpinu gasnet "-I${value[PREFIX]}/include/mpinu " 'A small subset of MPI, over GASNet'
    for name in GASNetConfig GASNetConfigVersion; do
        render "templates/$name.cmake.in" "$libdir/cmake/GASNet/$name.cmake"
    done
}

# For clients that accept only a GASNet source tree.
source_tree_files() {
    render source-tree/configure "$source_tree/configure"
    render source-tree/versions.txt "$source_tree/docs/GASNet-EX.txt"
    # Copies and not links, since users copy this folder into their client's sources.
    copy 755 "$source_tree" compat/source-tree/{Bootstrap,config.status}
    copy 644 "$source_tree" compat/source-tree/Makefile.in include/{gasnet,gasnetex}.h
    rename 644 include/gasnet_config.h "$source_tree/gasnet_config.h.in"
}

each_file() {
    libraries
    commands
    headers
    conduit_files
    tools_files
    build_system_files
    source_tree_files
}

each_file
