# shellcheck shell=bash
# What the scripts in tools/ share: finding PostgreSQL, building, and throw-away servers.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=${JOBS:-$(getconf _NPROCESSORS_ONLN)}
# Debian's packages install their modules for this one, which need not be the first on the PATH.
export PYTHON=${PYTHON:-/usr/bin/python3}
supported_majors=(18 17 16 15)
conda_clones=()

die() {
    printf '%s\n' "$@" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

major_of() {
    "$1" --version | sed 's/^[^0-9]*\([0-9]*\).*/\1/'
}

# A library built with a later minor release's headers may call functions that the server lacks.
has_usable_headers() {
    local server headers
    server=$("$("$1" --bindir)/postgres" --version | cut -d' ' -f3)
    headers=$(sed -n 's/^#define PG_VERSION "\([^ "]*\).*/\1/p' "$("$1" --includedir-server)/pg_config.h")
    printf '%s\n' "$headers" "$server" | sort --version-sort --check=quiet
}

# Whether a pg_config leads to a supported server and all that building for it takes.
is_complete() {
    has "$1" && [ -e "$("$1" --pgxs 2>/dev/null)" ] && [ -x "$("$1" --bindir)/postgres" ] &&
        [ -e "$("$1" --includedir-server)/postgres.h" ] && has_usable_headers "$1" &&
        [[ " ${supported_majors[*]} " == *" $(major_of "$1") "* ]]
}

# Prints $PG_CONFIG if it is set, or else the first complete installation.
find_pg_config() {
    local candidate candidates=(pg_config) major
    for major in "${supported_majors[@]}"; do
        candidates+=("/usr/lib/postgresql/$major/bin/pg_config")
    done
    [ -z "${PG_CONFIG:-}" ] || candidates=("$PG_CONFIG")
    for candidate in "${candidates[@]}"; do
        if is_complete "$candidate"; then
            command -v "$candidate"
            return
        fi
    done
    return 1
}

choose_postgres() {
    local found
    found=$(find_pg_config) ||
        die "${PG_CONFIG:-pg_config} does not lead to a PostgreSQL server, 15 to 18, with matching headers." \
            "Run tools/setup, or name another with PG_CONFIG."
    export PG_CONFIG=$found
}

# Prints the folder of PostgreSQL::Test::Cluster. Some packages lack it, and any version's will do.
find_tap_modules() {
    local pgxs folder
    pgxs=$("$(find_pg_config)" --pgxs)
    for folder in "${pgxs%/makefiles/*}/test/perl" /usr/lib/postgresql/*/lib/pgxs/src/test/perl; do
        if [ -e "$folder/PostgreSQL/Test/Cluster.pm" ]; then
            echo "$folder"
            return
        fi
    done
    return 1
}

version_number() {
    sed -n "s/^default_version = '\(.*\)'/\1/p" "$root/nodegroup.control"
}

build_dir_of() {
    echo "$root/build/pg$("$1" --version | cut -d' ' -f2)${SANITIZE:+-$SANITIZE}"
}

run_make() {
    [ "${SANITIZE:-}" != address ] || local CC=clang
    env -u MAKEFLAGS -u MAKELEVEL make -C "$root" --silent --jobs="$jobs" ${CC:+"CC=$CC"} "$@"
}

build_extension() {
    echo "Building for $("$PG_CONFIG" --version)"
    run_make staged || return
    [ -z "${OLD_PG_CONFIG:-}" ] || run_make staged PG_CONFIG="$OLD_PG_CONFIG"
}

# The server refuses to run as root.
as_server_user() {
    if [ "$(id -u)" = 0 ]; then
        HOME=$SCRATCH setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@"
    else
        "$@"
    fi
}

clean_up_stage() {
    local status=$? pid_file clone
    cd /
    # Also the servers of a test that died before it could stop them.
    while IFS= read -r -d '' pid_file; do
        as_server_user pg_ctl stop --silent --mode=immediate -D "${pid_file%/*}" 2>/dev/null || true
    done < <(find "$SCRATCH" -name postmaster.pid -print0)
    if compgen -G "$SCRATCH/ubsan.*" >/dev/null; then
        cat "$SCRATCH"/ubsan.* >&2
        status=1
    fi
    for clone in "${conda_clones[@]}"; do
        micromamba env remove --yes --quiet --prefix "$clone" || true
    done
    rm -rf "$stage"
    exit "$status"
}

# Makes $stage, which goes when the script ends, and $SCRATCH in it for the server's user to write.
make_stage() {
    stage=$(mktemp -d "${TMPDIR:-/tmp}/nodegroup.XXXXXX")
    export SCRATCH=$stage/scratch
    trap clean_up_stage EXIT
    mkdir -m 700 "$SCRATCH"
    if [ "$(id -u)" = 0 ]; then
        chown nobody "$SCRATCH"
        chmod 755 "$stage"
    fi
    export UBSAN_OPTIONS="log_path=$SCRATCH/ubsan:print_stacktrace=1"
    # Nothing of the caller's may lead a client to a real server.
    unset "${!PGHOST@}" "${!PGSSL@}" PGPORT PGSERVICE PGOPTIONS PGUSER PGDATABASE PGDATA \
        PGCLUSTER PGTARGETSESSIONATTRS PGREQUIREAUTH PGREQUIREPEER PGCHANNELBINDING PGGSSENCMODE
}

# Makes a private copy of an installation under a folder, to which an extension can be added.
copy_postgres() {
    local pg_config=$1 to=$2 prefix
    prefix=$(dirname "$("$pg_config" --bindir)")
    if [ -d "$prefix/conda-meta" ]; then
        clone_conda_prefix "$prefix" "$to$prefix"
    else
        link_postgres "$pg_config" "$to"
    fi
    [ "$("$to$("$pg_config" --bindir)/pg_config" --sharedir)" -ef "$to$("$pg_config" --sharedir)" ] ||
        die "The PostgreSQL in $prefix cannot run from another folder."
}

# conda's builds look only where they were installed, so the same packages are installed again.
clone_conda_prefix() {
    has micromamba || die "Copying the conda environment $1 needs micromamba on the PATH."
    micromamba create --yes --quiet --clone "$1" --prefix "$2"
    conda_clones+=("$2")
}

# Other builds find their files relative to their own binary, so links to most of them will do.
link_postgres() {
    local pg_config=$1 to=$2 bindir folder program
    bindir=$("$pg_config" --bindir)
    for folder in "$bindir" "$("$pg_config" --pkglibdir)" "$("$pg_config" --sharedir)"{,/extension}; do
        mkdir -p "$to$folder"
        find "$folder/" -mindepth 1 -maxdepth 1 ! -name extension ! -name 'nodegroup*' \
            -exec sh -c 'ln -s "$@" "$0"' "$to$folder" {} +
    done
    for program in postgres initdb pg_ctl pg_config pg_upgrade; do
        if [ -e "$bindir/$program" ]; then
            rm "$to$bindir/$program"
            cp "$bindir/$program" "$to$bindir/"
        fi
    done
}

# ASan must be in a process from its start. Memory contexts are freed whole, so it seeks no leaks,
# and its fake stack would defeat the server's check of stack depth.
preload_asan() {
    local server=$1 first=${1%/*}/asan_first.so runtime
    cp "$2" "$first"
    runtime=$(ldd "$first" | awk '/libclang_rt.asan/ { print $3 }')
    mv "$server" "$server.plain"
    cat >"$server" <<EOF
#!/bin/bash
ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:allocator_may_return_null=1 \\
    LD_PRELOAD='$runtime $first' exec -a '$server' '$server.plain' "\$@"
EOF
    chmod +x "$server"
}

copy_with_extension() {
    local pg_config=$1 to=$2 built
    built=$(build_dir_of "$pg_config")
    [ -e "$built/nodegroup.so" ] || die "$built is not built: run make PG_CONFIG=$pg_config"
    copy_postgres "$pg_config" "$to"
    cp "$built/nodegroup.so" "$to$("$pg_config" --pkglibdir)/"
    cp "$root/nodegroup.control" "$built"/nodegroup--*"$(version_number)".sql \
        "$root"/test/released/nodegroup--*.sql "$to$("$pg_config" --sharedir)/extension/"
    [ "${SANITIZE:-}" != address ] ||
        preload_asan "$to$("$pg_config" --bindir)/postgres" "$built/asan_first.so"
    chmod -R a+rX "$to"
}

# Puts a private PostgreSQL with the built extension first on the PATH.
stage_install() {
    choose_postgres
    make_stage
    copy_with_extension "$PG_CONFIG" "$stage/install"
    PATH=$stage/install$("$PG_CONFIG" --bindir):$PATH
    if [ -n "${OLD_PG_CONFIG:-}" ]; then
        copy_with_extension "$OLD_PG_CONFIG" "$stage/old"
        OLD_INSTALL=$(dirname "$stage/old$("$OLD_PG_CONFIG" --bindir)")
        export OLD_INSTALL
    fi
}

# Prints a folder's absolute path, or that of a copy if the server's user cannot read it.
readable_folder() {
    local folder copy
    folder=$(cd "$1" && pwd -P) || return
    if as_server_user test -r "$folder" -a -x "$folder"; then
        echo "$folder"
        return
    fi
    copy=$(mktemp -d "$stage/copy.XXXXXX")
    tar -C "$folder" --exclude=./.git --exclude=./build -cf - . | tar -C "$copy" -xf -
    chmod -R a+rX "$copy"
    echo "$copy"
}

# For a command that runs as the server's user and reads the checkout.
enter_readable_checkout() {
    local folder
    if [ "$PWD" = "$root" ]; then
        folder=$(readable_folder "$root")
        cd "$folder" || exit
    fi
}

# Starts a server that listens only on a private socket, and points clients at it.
start_server() {
    export PGDATA=$SCRATCH/data PGHOST=$SCRATCH PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
    (
        cd "$SCRATCH" || exit
        as_server_user initdb --no-sync --no-locale --encoding=UTF8 --auth=trust \
            --username=postgres >/dev/null || exit
        echo 'fsync = off' >>"$PGDATA/postgresql.conf"
        as_server_user pg_ctl start --silent --log="$SCRATCH/server.log" --options="-k '$SCRATCH' \
            -c listen_addresses= -c max_prepared_transactions=10 ${SERVER_OPTIONS:-}" ||
            die "$(cat server.log)"
    )
}

# Adds to the count that `make test` ends with.
tally() {
    [ -z "${TALLY:-}" ] || echo "$1 $2" >>"$TALLY"
}

# Usage: run_pg_regress PROGRAM INPUT_DIR OUTPUT_DIR NAME...
run_pg_regress() {
    local program=$1 input=$2 output=$3 pgxs status=0
    shift 3
    stage_install
    start_server
    pgxs=$("$PG_CONFIG" --pgxs)
    mkdir -p "$output/results"
    rm -f "$output/regression.diffs"
    cd "$root" || exit
    "${pgxs%/makefiles/*}/test/$program" --bindir= --inputdir="$input" --outputdir="$output" \
        --dbname=contrib_regression --encoding=UTF8 --no-locale "$@" | tee "$stage/output" ||
        status=1
    tally "$(grep -cE '^ok |\.\.\. ok' "$stage/output")" \
        "$(grep -cE '^not ok |\.\.\. FAILED' "$stage/output")"
    cp "$SCRATCH/server.log" "$output/results/"
    [ ! -s "$output/regression.diffs" ] ||
        sed -n '1,400p; 401s/.*/... the rest is in regression.diffs/p' "$output/regression.diffs"
    if grep -A1 'was terminated by signal' "$SCRATCH/server.log"; then
        status=1
    fi
    return "$status"
}

# Prints the names of files, without folder or extension.
test_names() {
    local file
    for file; do
        file=${file##*/}
        echo "${file%.*}"
    done | LC_ALL=C sort
}

# Installs what a task lacks, then builds.
prepare() {
    "$root/tools/setup" "$@"
    choose_postgres
    build_extension
}
