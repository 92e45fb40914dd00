# Builds an update script. Each line "\i FILE" is replaced by that file, named from the top folder.
# The functions, views and triggers of a file under src/ then replace those of the older version.
function expand(file, replaces,    line, status, included) {
    while ((status = (getline line < file)) > 0) {
        if (line ~ /^\\i /) {
            included = substr(line, 4)
            expand(root "/" included, included ~ /^src\//)
            continue
        }
        if (replaces && line ~ /^CREATE (FUNCTION|VIEW|TRIGGER) /)
            sub(/^CREATE/, "CREATE OR REPLACE", line)
        print line
    }
    if (status < 0) {
        print "cannot read " file > "/dev/stderr"
        exit 1
    }
    close(file)
}

BEGIN { expand(ARGV[1], 0) }
