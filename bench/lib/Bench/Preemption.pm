# Displacing on a fleet that is full of preemptible reservations.
package Bench::Preemption;

use strict;
use warnings;

use Exporter 'import';

use Bench::Timing;

our @EXPORT = qw(preemption);

sub call {
    my ($function, $keys) = @_;
    return qq(SELECT * FROM $function('{"duration": "1 hour", "preempt": true, $keys}'::jsonb));
}

sub preemption {
    for my $size (10_000, 100_000) {
        heading("Preemption on $size full nodes, with a preemptible reservation on every 1, 2 or 5");
        new_database();
        script('preemptible', n => $size);

        # The least that a client would do to choose victims, whatever the request.
        my $listing = <<~'SQL';
            SELECT r.id FROM reservations r JOIN allocations a ON a.reservation = r.id
            WHERE r.preemptible IS NOT NULL AND upper(a.during) > now()
            GROUP BY r.id ORDER BY count(*), lower(r.during) DESC LIMIT 4;
            SQL
        my @jobs = (
            [ 'victims for 4 nodes',           4,   '"nodes": 4' ],
            [ 'for 4 from the earliest start', 4,   '"nodes": 4, "start": "earliest"' ],
            [ 'for a whole rack',              40,  '"nodes": 40, "same": ["rack"]' ],
            [ 'for 500 nodes',                 500, '"nodes": 500' ],
            [ 'for more than a rack has',      0,   '"nodes": 41, "same": ["rack"]' ]);
        expect_rows($_->[1], call('victims', $_->[2]) . ', unnest(nodes)') for @jobs;

        my ($listed, $booked, @times) = race({ calls => 2, rounds => 2 }, $listing,
            "BEGIN;\n" . call('reserve', '"nodes": 4') . ";\nROLLBACK;", map { call('victims', $_->[2]) . ';' } @jobs);
        costs($jobs[$_][0], $times[$_], 'sorting them in SQL', $listed) for 0 .. $#jobs;
        costs('displacing them and booking 4 nodes', $booked, 'sorting them in SQL', $listed);

        query(<<~'SQL');
            INSERT INTO dags (name) VALUES ('d');
            INSERT INTO jobs (dag, name, request)
            SELECT 'd', i, request(1 + i % 4, duration => i * interval '1 minute', preempt => true) FROM generate_series(1, 200) i
            SQL
        costs('a cycle in which 200 jobs displace', once('SELECT count(*) FROM pick(1)', 'SELECT count(*) FROM schedule()'),
            'one such booking', $booked);
    }
}

1;
