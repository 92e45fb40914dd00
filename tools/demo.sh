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

encoding_of() {
    case $(od -An -N2 -tx1 "$1" | tr -d ' ') in
    fffe | feff) echo UTF-16 ;;
    ??00) echo UTF-16LE ;;
    00??) echo UTF-16BE ;;
    *) iconv -f UTF-8 -t UTF-16 <"$1" >/dev/null 2>&1 && echo UTF-8 || echo WINDOWS-1252 ;;
    esac
}

import_file() {
    local raw=$stage/raw body=$stage/body encoding count
    cat -- "$1" >"$raw"
    encoding=$(encoding_of "$raw")
    if ! iconv -f "$encoding" -t UTF-8 <"$raw" >"$body" 2>/dev/null ||
        [ "$(tr -cd '\0' <"$body" | wc -c)" -gt 0 ]; then
        die "$1 is not text in UTF-8, UTF-16 or Windows-1252. Save a spreadsheet as CSV."
    fi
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
