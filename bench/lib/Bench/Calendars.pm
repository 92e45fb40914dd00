# Questions about a stretch of time: openings, calendar, usage and the report, and the key suppose.
package Bench::Calendars;

use strict;
use warnings;

use Exporter 'import';

use Bench::Picks 'load_fleet';
use Bench::Timing;

our @EXPORT = qw(openings_and_calendars);

my $MINUTES = "\\set minutes random(100, 140)\n";
my $DAY     = q(tstzrange(now(), now() + '1 day'));

sub openings_against_earliest {
    my ($job, $keys, $target) = @_;
    my $request = qq('{$keys, "same": ["switch"], "start": "earliest", "duration": "' || :minutes || ' minutes"}');
    my ($openings, $earliest) = race("${MINUTES}SELECT openings($request, tstzrange(now(), now() + '1 month'));",
        "${MINUTES}SELECT node FROM pick($request);");
    costs("openings over a month, $job", $openings, 'earliest', $earliest, $target);
}

sub supposing {
    my $id = query(q(SELECT DISTINCT reservation FROM reserve('{"nodes": 16, "start": "2140-01-01", "duration": "1 day"}')));
    my $request = '"nodes": 16, "same": ["switch"], "start": "2140-01-01", "duration": "1 hour"';
    my ($supposing, $plain) = race(
        qq(SELECT node FROM pick\('{$request, "suppose": {"released": [$id], "unavailable": "n[1-4]"}}'\);),
        qq(SELECT node FROM pick\('{$request}'\);));
    costs('pick, supposing 16 released and 4 drained', $supposing, 'pick', $plain);
}

# The plain SQL knows no held groups and no history, and counts a node once for each allocation.
sub listing {
    my $from = "FROM allocations a JOIN reservations r ON r.id = reservation WHERE a.during && $DAY";
    my ($calendar, $rows, $usage, $sums) = race(
        { calls => 2 },
        "SELECT * FROM calendar($DAY);",
        "SELECT node, lower(a.during), upper(a.during), reservation, name, owner $from ORDER BY node_id, 2;",
        "SELECT * FROM usage($DAY);",
        "SELECT owner, sum(upper(a.during * $DAY) - lower(a.during * $DAY)) $from GROUP BY owner;");
    costs('calendar of a day',   $calendar,               'SQL',      $rows);
    costs('usage of a day',      $usage,                  'SQL',      $sums);
    costs('report of the ten days', once('SELECT report()'), 'calendar', once('SELECT * FROM calendar(NULL)'));
}

sub openings_and_calendars {
    for my $size (64, 10_000) {
        heading("$size nodes, 90% booked for ten days");
        load_fleet($size);
        script('booked_ahead');
        openings_against_earliest('16 nodes', '"nodes": 16', 10);
        openings_against_earliest('a shape',  '"nodes": 16, "max_groups": {"rack": 1}', 10);

        # On the large fleet these fit at once, so their earliest start reads no calendar. openings must read all.
        openings_against_earliest('4 nodes', '"nodes": 4', 10);
        supposing();
        listing();
    }
}

1;
