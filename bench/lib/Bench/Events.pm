# The cost of recording events, and of polling them.
package Bench::Events;

use strict;
use warnings;

use Exporter 'import';

use Bench::Picks 'load_fleet';
use Bench::Queries;
use Bench::Timing;

our @EXPORT = qw(events);

sub events {
    my $book = qq(SELECT node FROM reserve('{"nodes": 4, "same": ["switch"], "duration": "1 hour"}'::jsonb););

    heading('Events on 100000 nodes, without waiting for the disk');
    load_fleet(100_000);
    query('DROP DATABASE IF EXISTS unrecorded', '\c postgres', 'CREATE DATABASE unrecorded TEMPLATE bench', '\c unrecorded', <<~'SQL');
        ALTER TABLE reservations DISABLE TRIGGER event_written;
        ALTER TABLE allocations DISABLE TRIGGER event_inserted
        SQL
    my ($recorded, $unrecorded) = race({ calls => 200, rounds => 20, databases => [qw(bench unrecorded)] }, $book, $book);
    costs('reserving 4 nodes', $recorded, 'without events', $unrecorded, 1.1);
    query('DROP DATABASE unrecorded WITH (FORCE)');

    query(<<~'SQL', 'VACUUM ANALYZE events', q{SELECT count(*) FROM poll_events('bench')});
        INSERT INTO events (at, actor, action, reservation, owner, nodes, during, detail, node_ids, xid)
        SELECT at, actor, action, reservation, owner, nodes, during, detail, node_ids, xid
        FROM events, generate_series(1, 1000000 / (SELECT count(*) FROM events) + 1)
        SQL
    my $poll = q{SELECT * FROM poll_events('bench');};
    expect_rows(0, $poll);
    my ($empty, $floor) = race($poll, $FLOOR);
    costs('an empty poll, with a million events stored', $empty, 'floor', $floor, 5);

    my ($polled, $alone, $next) = race({ calls => 40 }, "$book\n$poll", $book, 'SELECT next_event();');
    costs('a booking, and the poll that finds it', $polled, 'a booking', $alone);
    costs('next_event', $next, 'floor', $floor);
}

1;
