# Limits and pools hold against bookers whose nodes never clash, at every isolation level.
use strict;
use warnings;
use Fleet;
use Test::More;

my $server = fleet_server('cap_races', nodes => 48);
my ($first, $other, $watcher) = map { session($server) } 1 .. 3;

run($watcher, <<'SQL');
INSERT INTO nodegroup.accounts SELECT 'user' || i, 'team' || i % 2 FROM generate_series(0, 11) i;
INSERT INTO nodegroup.pools VALUES ('licences', 'matlab=5');
INSERT INTO nodegroup.limits (name, account, scope, at_once) VALUES
    ('team0', 'team0', 'together', '{"nodes": 4}'), ('team1', 'team1', 'together', '{"nodes": 4}'), ('each', NULL, 'each', '{"nodes": 3}');

-- Each client has four nodes of its own. Nothing is ever given back, so any excess stays to be seen.
CREATE FUNCTION hour(slot int) RETURNS tstzrange LANGUAGE sql
    RETURN tstzrange(timestamptz '2100-01-01' + slot * interval '1 hour', timestamptz '2100-01-01' + (slot + 1) * interval '1 hour');
CREATE FUNCTION request(client int, slot int, seats int) RETURNS jsonb LANGUAGE sql
    RETURN jsonb_build_object('hosts', format('n[%s-%s]', 4 * client + 1, 4 * client + 4), 'owner', 'user' || client,
                              'start', lower(hour(slot)), 'duration', '1 hour', 'pooled', jsonb_build_object('matlab', seats));
CREATE FUNCTION insert_booking(client int, slot int, seats int) RETURNS void LANGUAGE sql AS $$
    WITH r AS (INSERT INTO nodegroup.reservations (owner, during, pooled)
               VALUES ('user' || client, hour(slot), ('matlab=' || seats)::nodegroup.resources) RETURNING id)
    INSERT INTO nodegroup.allocations (reservation, node, during, exclusive) SELECT id, 'n' || 4 * client + 4, hour(slot), true FROM r
$$;
CREATE FUNCTION act(client int, slot int, action int, seats int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    own bigint := max(id) FROM nodegroup.reservations WHERE owner = 'user' || client AND request IS NOT NULL;
BEGIN
    IF action < 3 OR own IS NULL THEN
        PERFORM nodegroup.try_reserve(request(client, slot, seats));
        RETURN;
    END IF;
    BEGIN
        CASE action
            WHEN 3 THEN PERFORM insert_booking(client, slot, seats);
            WHEN 4 THEN PERFORM nodegroup.amend(own, '{"nodes": 2}');
            ELSE PERFORM nodegroup.extend(own, upper(during) + '1 hour') FROM nodegroup.reservations WHERE id = own;
        END CASE;
    EXCEPTION WHEN SQLSTATE 'NG002' OR SQLSTATE 'NG004' THEN
    END;
END
$$;
SQL

my $peaks = <<'SQL';
WITH held AS (SELECT r.id, r.owner, nodegroup.amount(r.pooled, 'matlab') AS seats, a.node, slot
              FROM nodegroup.reservations r JOIN nodegroup.allocations a ON a.reservation = r.id
              JOIN generate_series(0, 60) slot ON a.during && hour(slot))
SELECT (SELECT max(n) FROM (SELECT count(*) AS n FROM held GROUP BY slot, substr(owner, 5)::int % 2) teams),
       (SELECT max(n) <= 3 FROM (SELECT count(*) AS n FROM held GROUP BY slot, owner) owners),
       (SELECT max(n)::int FROM (SELECT sum(seats) AS n FROM (SELECT DISTINCT id, seats, slot FROM held) r GROUP BY slot) pool)
SQL

for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE') {
    my ($status, $output) = run_scripts($server->connstr('postgres'),
        [ '-c12', '-t60', '-Dturn=0', $level eq 'READ COMMITTED' ? () : '--max-tries=5' ], race => <<"SQL")->();
\\set turn :turn + 1
\\set action random(0, 5)
\\set seats random(0, 2)
BEGIN ISOLATION LEVEL $level;
SELECT act(:client_id, :turn / 2, :action, :seats);
COMMIT;
SQL
    is($status, 0, "12 clients race under $level") or diag $output;
    like($output, qr/failed transactions: 0 /, '  with no serialization failure and no deadlock') if $level eq 'READ COMMITTED';
    is(run($watcher, $peaks), '4|t|5', '  and fill the limits and the pool, but never exceed them');
    is(run($watcher, 'SELECT count(*) FROM nodegroup.conflicts; DELETE FROM nodegroup.reservations'), 0, '  so nothing conflicts');
}

sub book { "SELECT count(*) FROM nodegroup.try_reserve(request($_[0], 0, $_[1]) || '{\"nodes\": $_[2]}')" }

# The test would hang here if the second booker waited.
run($first, 'BEGIN; ' . book(0, 1, 3));
is(run($other, book(1, 0, 3)), 3, 'bookers under unrelated limits do not wait for one another');
for my $end (qw(ROLLBACK COMMIT)) {
    send_sql($other, 'BEGIN; ' . book(2, 0, 2) . '; ROLLBACK');
    await_waiter($server);
    is(run($watcher, q{SELECT count(*) FROM (SELECT FROM nodegroup.nodes WHERE id BETWEEN 9 AND 12 FOR UPDATE SKIP LOCKED) n}),
        4, 'one under the same limit waits, and holds no node meanwhile');
    run($first, $end);
    is(run($other, ''), $end eq 'COMMIT' ? 0 : 2, "  and goes by the $end");
    run($first, 'BEGIN; ' . book(0, 1, 3)) if $end eq 'ROLLBACK';
}

for my $write ([ book(4, 0, 1), qr/could not serialize/ ], [ 'SELECT insert_booking(4, 0, 0)', qr/past a limit/ ]) {
    run($first, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    run($other, book(2, 0, 1));
    like(error_of($first, $write->[0]), $write->[1], 'an old snapshot does not get past a limit');
    run($first, 'ROLLBACK');
    run($other, q{DELETE FROM nodegroup.reservations WHERE owner = 'user2'});
}

run($first, q{UPDATE nodegroup.reservations SET owner = 'user3' WHERE owner = 'user1'; DELETE FROM nodegroup.reservations WHERE owner = 'user0'});
is(run($other, book(5, 0, 2) . '; ' . book(0, 0, 3)), "0\n3", "a session follows another's changes");
run($first, q{UPDATE nodegroup.accounts SET parent = NULL WHERE name = 'user3'});
is(run($other, book(5, 0, 2)), 2, '  those of accounts too');

# A reservation is handed over while plain SQL enlarges it. Either is within the limit, and both are not.
my $add_row = 'INSERT INTO nodegroup.allocations (reservation, node, during) SELECT id, %s FROM nodegroup.reservations';
run($watcher, q{DELETE FROM nodegroup.limits WHERE name = 'each'});
for my $hand_over (q{UPDATE nodegroup.reservations SET owner = 'user0'}, q{SELECT nodegroup.transfer(id, 'user0') FROM nodegroup.reservations}) {
    for my $enlarge (sprintf($add_row, q{'n47', hour(0)}), q{UPDATE nodegroup.allocations SET during = hour(0) WHERE node = 'n48'}) {
        for my $order ([ $hand_over, $enlarge ], [ $enlarge, $hand_over ]) {
            run($watcher, q{DELETE FROM nodegroup.reservations; SELECT nodegroup.reserve(request(0, 0, 0) || '{"nodes": 4, "owner": "guest"}'); }
                  . sprintf($add_row, q{'n48', hour(1)}));
            run($first, "BEGIN; $order->[0]");
            send_sql($other, $order->[1]);
            await_waiter($server);
            run($first, 'COMMIT');
            like(error_of($other, ''), qr/past a limit/, sprintf('%.30s waits for %.30s, and is refused', reverse @$order));
        }
    }
}

# An alias and a limit are each sound, but the unit of the one takes the other past the largest amount.
run($watcher, q{DELETE FROM nodegroup.reservations; INSERT INTO nodegroup.aliases (name, term, unit) VALUES ('pair', 'matlab', '2')});
my @writes = (q{UPDATE nodegroup.aliases SET unit = '1000' WHERE name = 'pair'}, q{INSERT INTO nodegroup.limits (name, hours) VALUES ('vast', '{"pair": 1e17}')});
for my $order ([@writes], [ reverse @writes ]) {
    run($first, "BEGIN; $order->[0]");
    send_sql($other, $order->[1]);
    await_waiter($server);
    run($first, 'COMMIT');
    like(error_of($other, ''), qr/more than 10\^18 hours/, sprintf('%.30s waits for %.30s, and is refused', reverse @$order));
    run($watcher, q{DELETE FROM nodegroup.limits WHERE name = 'vast'; UPDATE nodegroup.aliases SET unit = '2' WHERE name = 'pair'});
}

done_testing();
