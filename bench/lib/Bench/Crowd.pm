# Many bookers at once, and bookings beside much else.
package Bench::Crowd;

use strict;
use warnings;

use Exporter 'import';

use Bench::Timing;

our @EXPORT = qw(crowd held_racks long_calendar history metric_names racks_of_40 undone);

sub racks_of_40 {
    my ($size) = @_;
    new_database();
    script('racks', n => $size);
}

sub booking { qq(SELECT node FROM reserve('{"duration": "1 hour", $_[0]}'::jsonb);) }

sub free_all {
    query('TRUNCATE reservations, allocations', 'VACUUM ANALYZE', 'CHECKPOINT', @_);
}

sub set_fsync {
    my ($setting) = @_;
    query("ALTER SYSTEM SET fsync = $setting");
    restart();
    query('SHOW fsync') eq $setting or die "fsync is not $setting.\n";
}

sub crowd {
    my %requests = (plain => '"nodes": 4, "same": ["rack"]');
    $requests{ranked} = qq($requests{plain}, "rank": "load_avg / cpus");

    racks_of_40(60_000);
    for my $fsync (qw(on off)) {
        heading("Bookers of 4 nodes in one rack, on 60000 nodes, with fsync $fsync");
        set_fsync($fsync);
        for my $kind (qw(plain ranked)) {
            my $lone;
            for my $clients (1, 4, 16, 64) {
                free_all(qq(SELECT FROM pick('{$requests{$kind}}')));
                my $run = throughput(booking($requests{$kind}), $clients, 6400 / $clients);
                $lone //= $run;
                does_work("$kind, $clients at once", $run, $lone,
                    $clients < 64 ? undef : $fsync eq 'on' ? 1 : 0.7);
            }
        }
    }
}

sub held_racks {
    my (%beside, %rack);

    heading('Half the racks are held exclusively');
    for my $size (5_000, 50_000) {
        racks_of_40($size);
        my $racks = $size / 80;
        query(<<~"SQL", 'VACUUM ANALYZE');
            SELECT count(*) FROM generate_series(1, $racks) i,
              reserve(jsonb_build_object('nodes', 40, 'same', 'rack', 'exclusive', '["rack"]'::jsonb,
                                         'duration', (1000 + i) || ' minutes'))
            SQL
        ($beside{$size}, $rack{$size}) = race(map { undone(booking($_)) } '"nodes": 4, "same": ["rack"]',
            '"nodes": 40, "same": ["rack"], "exclusive": ["rack"]');
    }
    costs('4 nodes beside them, on 50000 nodes', $beside{50_000}, 'on 5000', $beside{5_000}, 2);
    costs('one more rack, on 50000 nodes',       $rack{50_000},   'on 5000', $rack{5_000},   2);
}

# A booking that is committed and given back, so that every call meets the same fleet.
sub undone {
    my ($booking) = @_;
    return $booking =~ s/SELECT node/SELECT min(reservation) AS id/r =~ s/;$/ \\gset\nSELECT release(:id);/r;
}

sub long_calendar {
    my ($empty, $long) = map { qq("nodes": 8, "hosts": "$_") } 'n[1-8]', 'n[9-16]';

    heading("Booking and releasing 8 nodes that have a year's hourly series in 2130");
    racks_of_40(5_000);
    query(<<~"SQL", 'VACUUM ANALYZE');
        SELECT count(*) FROM reserve('{$long, "start": "2130-01-01", "until": "2131-01-01",
                                       "every": "1 hour", "duration": "30 minutes"}')
        SQL
    my @times = race(map { undone(booking($_)) } $long, $empty);
    costs('the next hour', $times[0], 'without the series', $times[1], 3);
}

sub history {
    my $request = '"nodes": 4, "same": ["rack"]';
    my @jobs = (
        picking            => booking($request) =~ s/reserve/pick/r,
        booking            => undone(booking($request)),
        node_status        => 'SELECT count(state) FROM node_status;',
        reservation_status => 'SELECT count(state) FROM reservation_status;',
        conflicts          => 'SELECT count(*) FROM conflicts;',
    );
    my %script = @jobs;
    my @names = @jobs[ grep { $_ % 2 == 0 } keys @jobs ];
    my @runs;

    heading('200000 finished reservations on 5000 nodes, beside 500 running ones');
    for my $finished (0, 200_000) {
        racks_of_40(5_000);
        script('history', finished => $finished);
        push @runs, [ race(@script{@names}) ];
    }
    costs($names[$_], $runs[1][$_], 'with none', $runs[0][$_], 1.5) for keys @names;
}

sub metric_names {
    my $bytes = 'SELECT max(bytes_in_use) FROM shared_indexes';

    heading('Metric names that come and go, on 5000 nodes');
    racks_of_40(5_000);
    script('metric_names');
    my ($few, $many) = map { query("CALL rename_metrics($_)", $bytes) } '1, 1000', '1001, 10000';
    note('the index after 10000 names', sprintf '%9d   %-26s %6.2fx that (target 3%s)',
        $many, "after 1000 $few", $many / $few, $many > 3 * $few ? ', MISSED' : '');
}

1;
