"""How to build, test and time each Debian source package. The recipes are shell, run in the package's folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Package:
    source: str
    build: str  # Uses $CC.
    programs: tuple[str, ...]  # What the tests run, and so what gets swapped for another variant or the monitor.
    test: str  # $HERE is this folder, $PORT a free port, and $MODE the way in which the programs run.
    workload: str = ""  # Timed.
    musl_libraries: tuple[str, ...] = ()  # Source packages that a build for musl finds in libraries/.
    needs_system_libraries: bool = False


CORPUS = "for i in $(seq 40); do cat ./*.c; done >corpus"

# SQLite's tests refuse to run as root.
UNPRIVILEGED = "$([ $(id -u) != 0 ] || echo setpriv --reuid=nobody --regid=nogroup --clear-groups --reset-env)"

SQLITE_SOURCES = "test/{fuzzcheck,ossfuzz,fuzzinvariants,vt02}.c ext/recover/{dbdata,sqlite3recover}.c"

PACKAGES = {
    "zlib": Package(
        source="zlib",
        build=f"CFLAGS=-O2 ./configure && make && {CORPUS}",
        programs=("example", "minigzip", "examplesh", "minigzipsh"),
        test="make -o static -o shared teststatic testshared",
        workload="./minigzip <corpus | ./minigzip -d >/dev/null",
    ),
    "bzip2": Package(
        source="bzip2",
        build=f'make CC="$CC" bzip2 && {CORPUS}',
        programs=("bzip2",),
        test="make -o bzip2 test",
        workload="export LD_LIBRARY_PATH=.; ./bzip2 <corpus | ./bzip2 -d >/dev/null",
    ),
    # Lua seeds its hash from addresses unless told otherwise, and tables would be walked in different orders.
    "lua": Package(
        source="lua5.4",
        build="""cd src && echo '#define DEB_HOST_MULTIARCH "x86_64-linux-gnu"' >lua5.4-deb-multiarch.h &&
            for file in *.c; do $CC -O2 -DLUA_USE_LINUX '-Dluai_makeseed(L)=time(0)' -include time.h -c $file; done &&
            rm luac.o && $CC -Wl,-E -Wl,--version-script,../debian/version-script *.o -o ../lua -lm -ldl""",
        programs=("lua",),
        test='test "$(./lua "$HERE/workload.lua" 1)" = "$(cat "$HERE/workload.lua.out")"',
        workload='./lua "$HERE/workload.lua" 6',
    ),
    "sqlite": Package(
        source="sqlite3",
        build=f"""CFLAGS=-O2 ./configure --disable-shared --disable-tcl --disable-readline && make sqlite3.c shell.c &&
            $CC -O2 -c sqlite3.c -DSQLITE_ENABLE_RTREE -DSQLITE_ENABLE_FTS4 -DSQLITE_ENABLE_DBSTAT_VTAB \
                -DSQLITE_ENABLE_DBPAGE_VTAB -DSQLITE_ENABLE_MEMSYS5 &&
            $CC -O2 shell.c sqlite3.o -o sqlite3 -lm && $CC -O2 -I. test/speedtest1.c sqlite3.o -o speedtest1 -lm &&
            $CC -O2 -I. -Iext/recover -DSQLITE_CORE -DSQLITE_OSS_FUZZ {SQLITE_SOURCES} sqlite3.o -o fuzzcheck -lm""",
        programs=("sqlite3", "speedtest1", "fuzzcheck"),
        test="""./speedtest1 --size 5 --verify speed.db && ./sqlite3 speed.db 'pragma integrity_check' | grep -x ok &&
            ./fuzzcheck test/fuzzdata[1-6].db""",
        workload="./speedtest1 --size 30 --memdb",
    ),
    # Debian raises the largest default page size, and a test expects the original.
    "sqlite-tcl": Package(
        source="sqlite3",
        build="""CFLAGS='-O1 -DSQLITE_MAX_DEFAULT_PAGE_SIZE=8192' ./configure --disable-shared --disable-readline &&
            make testfixture""",
        programs=("testfixture",),
        test=f"""rm -rf scratch && mkdir -m 777 scratch && cd scratch &&
            {UNPRIVILEGED} ../testfixture ../test/veryquick.test --verbose=0""",
        needs_system_libraries=True,
    ),
    "lighttpd": Package(
        source="lighttpd",
        musl_libraries=("zlib", "pcre2"),
        build="""if [ $LIBC = musl ]; then
                prefix=$PWD/libraries && export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig
                (cd libraries/zlib && CFLAGS='-O2 -fPIC' ./configure --prefix="$prefix" --static && make install)
                (cd libraries/pcre2 && ./configure --prefix="$prefix" --disable-shared && make install)
            fi
            meson setup out --buildtype=release && ninja -C out -j1""",
        programs=tuple(f"out/src/{name}" for name in ("lighttpd", "test_common", "test_configfile", "test_mod")),
        test="meson test -C out --no-rebuild --num-processes 1 -t 10",
    ),
    "nginx": Package(
        source="nginx",
        build="""./configure --with-cc="$CC" --with-cc-opt='-O2 -Wno-error' --without-http_rewrite_module \
            --without-http_gzip_module --with-threads && make""",
        programs=("objs/nginx",),
        test="""mkdir -p logs && echo "daemon off; user $(id -un) $(id -gn); worker_processes 2; events {}
            http { server { listen 127.0.0.1:$PORT; root .; } }" >test.conf &&
            "$HERE/serve-and-fetch" CHANGES objs/nginx -p "$PWD" -c test.conf""",
    ),
    # The skipped test restores a dump of a later format version, and fails with any compiler.
    # DEBUG OBJECT sends an address to the client, which is an alarm.
    "redis": Package(
        source="redis",
        build='make MALLOC=libc USE_SYSTEMD=no CC="$CC" -C src redis-server redis-cli',
        programs=("src/redis-server",),
        test="""./runtest --clients 1 --baseport $PORT --dont-clean \
            --tags "-slow$([ $MODE != monitored ] || echo ' -needs:debug')" \
            --skiptest 'RESTORE fail with invalid payload size' $(printf -- '--single unit/%s ' \
            type/{string,incr,hash,set,zset,list} keyspace expire multi pubsub scripting dump)""",
    ),
}
