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

import_file() {
    local body=$stage/body encoding=${ENCODING:-UTF-8} count
    iconv -f "$encoding" -t UTF-8 -- "$1" >"$body" ||
        die "Could not read $1 as $encoding." \
            "Name its encoding, as in ENCODING=UTF-16 or ENCODING=WINDOWS-1252. Save a spreadsheet as CSV."
    chmod a+r "$body"
    count=$(sql -At --set=path="$body" <<<"SELECT nodegroup.import_nodes(pg_read_file(:'path'))") ||
        die "Could not import $1."
    echo "Imported $count nodes from $1"
}

start_demo_server() {
    local file files
    FILE=${FILE:-$root/examples/nodes.txt}
    list_files
    prepare build
    stage_install
    start_server
    export PGCLIENTENCODING=UTF8
    sql -c 'CREATE EXTENSION nodegroup'
    for file in "${files[@]}"; do
        import_file "$file"
    done
    sql -c ANALYZE
}
