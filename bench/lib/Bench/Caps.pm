# Booking under limits and pools.
package Bench::Caps;

use strict;
use warnings;

use Exporter 'import';

use Bench::Crowd;
use Bench::Timing;

our @EXPORT = qw(limits);

# Each team has a quota and a monthly budget.
my $LIMITS = <<'SQL';
INSERT INTO limits (name, account, at_once, hours, period)
SELECT 'quota ' || i, 'team' || i, '{"nodes": 200}'::jsonb, NULL::jsonb, NULL FROM generate_series(0, 49) i
UNION ALL SELECT 'budget ' || i, 'team' || i, NULL, '{"cpus": 1e9}', 'month' FROM generate_series(0, 49) i
SQL

sub call {
    my ($function, $keys, $owner) = @_;
    return qq(SELECT node FROM $function('{"duration": "1 hour", "same": ["rack"], $keys}'::jsonb || jsonb_build_object('owner', $owner)););
}

sub limits {
    my $booking = undone(call('reserve', '"nodes": 4', q('user7')));

    heading('1000 accounts, 100 limits and 200000 finished reservations, on 100000 nodes');
    racks_of_40(100_000);
    script('limits');
    {
        local $ENV{PGDATABASE} = 'postgres';
        query('CREATE DATABASE unlimited TEMPLATE bench STRATEGY file_copy');
    }
    query($LIMITS);
    expect_rows(4, call('pick', '"nodes": 4', q('user7')));

    my @times = race({ databases => [qw(bench unlimited)], calls => 200, rounds => 10 }, $booking, $booking);
    costs('booking and releasing 4 nodes', $times[0], 'with no limit', $times[1], 1.5);
    @times = race({ databases => [qw(bench unlimited)], calls => 200, rounds => 10 }, (call('pick', '"nodes": 4', q('user7'))) x 2);
    costs('picking them', $times[0], 'with no limit', $times[1]);
    @times = map { local $ENV{PGDATABASE} = $_; fastest_of(3, sub { once(call('pick', '"nodes": 4', q('user7'))) }) } qw(bench unlimited);
    costs("a session's first pick", $times[0], 'with no limit', $times[1]);

    my $crowd = undone(call('reserve', '"nodes": 4', q('user' || :client_id)));
    my @runs = map { local $ENV{PGDATABASE} = $_; throughput($crowd, 8, 200) } qw(bench unlimited);
    note('8 bookers of 8 teams', sprintf '%7.0f/s   %-26s %6.2fx that', $runs[0]{rate},
        sprintf('with no limit %.0f/s', $runs[1]{rate}), $runs[0]{rate} / $runs[1]{rate});

    query(q(UPDATE limits SET at_once = '{"nodes": 50}' WHERE name = 'quota 8'));
    @times = race({ calls => 5 }, map { call('pick', '"nodes": 4, "start": "earliest"', $_) } q('user8'), q('user7'));
    costs('an earliest start behind a full quota', $times[0], 'within it', $times[1]);

    query(q(INSERT INTO pools VALUES ('feed', 'cpus=128', NULL, 'rack')));
    @times = race({ calls => 5 }, map { call('pick', qq("nodes": $_), q('user7')) =~ s/"same": \["rack"\], //r } 16, 1);
    costs('16 nodes that a pool spreads over racks', $times[0], 'one node', $times[1]);
    query('DROP DATABASE unlimited WITH (FORCE)');
}

1;
