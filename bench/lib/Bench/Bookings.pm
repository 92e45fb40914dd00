# Writes, earliest starts, and the replay of a job log.
package Bench::Bookings;

use strict;
use warnings;

use Exporter 'import';

use Bench::Picks 'load_fleet';
use Bench::Queries;
use Bench::Timing;

our @EXPORT = qw(writes amending earliest_start replay_job_log);

sub writes {
    my $size = 100_000;
    my $node = "\\set i random(1, $size)\n\\set load random(0, 64)\n";

    heading("Writes on $size nodes, without waiting for the disk");
    load_fleet($size);
    script('plain_writes');
    my ($report, $update) = race(
        "${node}SELECT report_load('n' || :i, jsonb_build_object('load_avg', :load::int));",
        "${node}UPDATE plain_load SET load_avg = :load, reported_at = now() WHERE name = 'n' || :i;"
    );
    costs('one load report', $report, 'UPDATE', $update, 1.5);

    my ($reserve, $plain) = race({ calls => 300 },
        qq(SELECT node FROM reserve('{"nodes": 16, "same": ["switch", "nfs"], "duration": "1 hour"}'::jsonb);),
        <<~"SQL");
        \\set i random(1, $size - 16)
        BEGIN;
        INSERT INTO plain_booking (machine, during)
        SELECT m, tstzrange(now(), now() + '1 hour') FROM generate_series(:i::int, :i::int + 15) m;
        UPDATE plain_load SET load_avg = load_avg + 1 WHERE id BETWEEN :i AND :i::int + 15;
        COMMIT;
        SQL
    costs('reserving 16 nodes', $reserve, '16 + 16 rows', $plain, 1.3);
}

# Each call amends another booking, so that each really changes. No two bookings meet in time.
sub amending {
    my $request = q('{"nodes": 16, "same": ["switch"], "duration": "1 hour"}'::jsonb || request(start => timestamptz '2140-01-01' + nextval('booked') * interval '3 hours'));
    my %patches = (
        'its labels'  => q('{"labels": {"ticket": 7}}'),
        'its end'     => q('{"duration": "2 hours"}'),
        'its start'   => q(request(start => timestamptz '2150-01-01' + id * interval '3 hours')),
        'a node more' => q('{"nodes": 17}'),
    );

    heading('Changing a booking of 16 nodes among 10000, without waiting for the disk');
    for my $change (sort keys %patches) {
        load_fleet(10_000, idle => 'true');
        query('CREATE SEQUENCE booked; CREATE SEQUENCE amended');
        my ($reserve, $amend) = race({ calls => 40, rounds => 5 }, "SELECT node FROM reserve($request);",
            "SELECT node FROM nextval('amended') id, amend(id, $patches{$change});");
        costs("amending $change", $amend, 'reserve', $reserve, 2);
    }
}

sub earliest_start {
    my $earliest = "\\set minutes random(100, 140)\n" . <<~'SQL';
        SELECT node FROM pick('{"nodes": 16, "same": ["switch"], "start": "earliest", "duration": "' || :minutes || ' minutes"}');
        SQL

    heading('10000 nodes, 90% booked for ten days by 100000 allocations');
    load_fleet(10_000);
    script('booked_ahead');
    expect_rows(16, $earliest);
    my ($ours, $floor) = race($earliest, $FLOOR);
    costs('earliest start of 16 on one switch', $ours, 'floor', $floor, 15);
}

sub replay_job_log {
    my $log = $ENV{SWF} || ($ENV{DATA_DIR} || '../shared/data') . '/inventory/swf/hpc2n.swf';

    heading('A job log, replayed with earliest starts on 120 nodes of 2 cpus');
    return note('skipped', 'name a log in the Standard Workload Format with SWF=FILE') unless -r $log;
    new_database();
    script('replay');
    query('\copy log_line FROM ' . "'" . ($log =~ s/'/''/gr) . "' (FORMAT csv, DELIMITER E'\\x01', QUOTE E'\\x02')");
    my $time = once('CALL replay()');
    my ($jobs, $booked, $overbooked, $wrong) = split /\|/, query('TABLE replay_check');
    die "Of $jobs jobs $booked were booked, $wrong of them wrongly, with $overbooked overlaps.\n"
      if $jobs != $booked || $overbooked || $wrong;
    note("$jobs jobs booked, with no overlap", sprintf '%6.0f us a job', $time->{median} / $jobs);
}

1;
