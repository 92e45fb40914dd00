# shellcheck shell=bash
# What `make demo` and `make psql` share: a throw-away server that holds the nodes in $FILE.
# shellcheck source=lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

sql() {
    psql --no-psqlrc --quiet --pset=pager=off --set=ON_ERROR_STOP=1 --set=SHOW_CONTEXT=never "$@"
}

# $FILE is one name, or several apart by spaces, which may be quoted or hold wildcards.
list_files() {
    local word matches
    if [ -e "$FILE" ]; then
        files=("$FILE")
        return
    fi
    files=()
    while IFS= read -r word; do
        word=${word/#\~\//$HOME/}
        if [ -e "$word" ]; then
            files+=("$word")
        else
            mapfile -t matches < <(compgen -G "$word" | sort)
            [ ${#matches[@]} -gt 0 ] || die "There is no file \"$word\"."
            files+=("${matches[@]}")
        fi
    done < <(xargs printf '%s\n' <<<"$FILE" 2>/dev/null || echo "$FILE")
}

# Copies a file to where the server can read it, in UTF-8.
stage_file() {
    local encoding=${ENCODING:-UTF-8}
    iconv -f "$encoding" -t UTF-8 -- "$1" >"$2" ||
        die "Could not read $1 as $encoding." \
            "Name its encoding, as in ENCODING=UTF-16 or ENCODING=WINDOWS-1252. Save a spreadsheet as CSV."
    chmod a+r "$2"
}

# Stages the files that a staged slurm.conf includes, if they lie in the given folder.
stage_includes() {
    local name
    while IFS= read -r name; do
        if [ -f "$2/$name" ] && [ ! -e "$stage/included/$name" ]; then
            stage_file "$2/$name" "$stage/included/$name"
            stage_includes "$stage/included/$name" "$2"
        fi
    done < <(sed -nE 's|^\s*include\s+(\S*/)?([^[:space:]#]+).*|\2|Ip' "$1")
}

import_file() {
    local count
    rm -rf "$stage/included"
    mkdir -m 755 "$stage/included"
    stage_file "$1" "$stage/body"
    stage_includes "$stage/body" "$(dirname -- "$1")"
    count=$(sql -At --set=stage="$stage" <<<"
        SELECT nodegroup.import_nodes(pg_read_file(:'stage' || '/body'), files => (
            SELECT jsonb_object_agg(name, pg_read_file(:'stage' || '/included/' || name))
            FROM pg_ls_dir(:'stage' || '/included') name))") || die "Could not import $1."
    echo "Imported $count nodes from $1"
}

start_empty_server() {
    prepare build
    stage_install
    start_server
    export PGCLIENTENCODING=UTF8
    sql -c 'CREATE EXTENSION nodegroup'
}

start_demo_server() {
    local file files
    FILE=${FILE:-$root/examples/nodes.txt}
    list_files
    start_empty_server
    for file in "${files[@]}"; do
        import_file "$file"
    done
    sql -c ANALYZE
}
