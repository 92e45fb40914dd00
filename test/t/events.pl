# Each consumer gets each event once, and an end for each start, whatever writers and the server do.
use strict;
use warnings;
use Fleet;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = fleet_server('events', nodes => 64, conf => ['max_connections = 40']);
my ($reader, $writer) = map { session($server) } 1 .. 2;
my $prelude = 'SET search_path = nodegroup, public;';
run($_, $prelude) for $reader, $writer;
run($reader, <<'SQL');
CREATE FUNCTION public.poll(consumer text DEFAULT 'c') RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(concat_ws(' ', action, reservation, nodes), ', ') FROM poll_events(consumer));
CREATE FUNCTION public.book(hosts text, duration text) RETURNS bigint LANGUAGE sql
RETURN (SELECT min(reservation) FROM reserve(jsonb_build_object('hosts', hosts, 'duration', duration)));
SELECT poll();
SQL

# Commits that come late.
run($writer, q{BEGIN; SELECT book('n1', '1 ms')});
is(run($reader, q{SELECT FROM book('n2', '1 hour'); SELECT poll()}), 'reserve 2 {n2}, start 2 {n2}',
    'an open transaction holds back neither a writer nor a poll');
run($writer, 'COMMIT');
is(run($reader, 'SELECT poll()'), 'reserve 1 {n1}, start 1 {n1}, end 1 {n1}', 'its events come when it commits, though the booking is over');

run($writer, q{BEGIN; SELECT extend(2, now() + '2 hours'); PREPARE TRANSACTION 'late'});
is(run($reader, q{SELECT FROM set_available('n9', false); SELECT poll()}), 'drain {n9}', 'nor does a prepared one');
run($writer, q{COMMIT PREPARED 'late'});
is(run($reader, 'SELECT poll()'), 'extend 2 {n2}', 'whose events come later too');

run($writer, q{SELECT book('n3', '1 second'); BEGIN; SELECT release(3)});
is(run($reader, 'SELECT FROM reservations, pg_sleep_until(upper(during)) WHERE id = 3; SELECT poll()'),
    'reserve 3 {n3}, start 3 {n3}, end 3 {n3}', 'a booking ends while its release is open');
run($writer, 'COMMIT');
unlike(run($reader, 'SELECT poll()'), qr/start|end/, 'and does not end twice');

run($reader, q{SELECT set_available('n9', true); BEGIN; SELECT poll()});
send_sql($writer, 'SELECT poll()');
await_waiter($server);
run($reader, 'ROLLBACK');
is(run($writer, ''), 'undrain {n9}', 'the second poller of a consumer waits, and gets what the first gives up');
run($reader, q{SELECT set_available('n9', false); BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT});
run($writer, 'SELECT poll()');
like(error_of($reader, 'SELECT poll(); ROLLBACK'), qr/could not serialize/, 'an old snapshot does not bring an event again');

# A crowd. Writers poll too, so that consumers are shared and meet their own transactions' events.
run($reader, <<'SQL');
SELECT release(2);
CREATE TABLE public.got (place serial, consumer text, id bigint, action text, reservation bigint, nodes text[]);
CREATE FUNCTION public.consume(consumer text, max_events integer) RETURNS bigint LANGUAGE sql
BEGIN ATOMIC
    WITH stored AS (INSERT INTO got (consumer, id, action, reservation, nodes)
                    SELECT consumer, id, action, reservation, nodes FROM poll_events(consumer, max_events) RETURNING 1)
    SELECT count(*) FROM stored;
END;
CREATE FUNCTION public.change(kind integer, number integer) RETURNS void LANGUAGE plpgsql SET search_path = nodegroup AS $$
DECLARE
    recent constant bigint := max(id) - number % 8 FROM reservations;
BEGIN
    CASE kind
    WHEN 0 THEN PERFORM release(recent);
    WHEN 1 THEN PERFORM extend(recent, clock_timestamp() + number * interval '5 ms');
    WHEN 2 THEN PERFORM set_available(min(node), false) FROM allocations WHERE reservation = recent HAVING count(*) > 0;
                PERFORM repair(recent);
                UPDATE nodes SET available = true WHERE NOT available;
    WHEN 3 THEN DELETE FROM reservations WHERE id = recent;
    WHEN 4 THEN PERFORM amend(recent, jsonb_build_object('nodes', 1 + number % 4));
    WHEN 5 THEN PERFORM release_nodes(recent, min(node)) FROM allocations WHERE reservation = recent HAVING count(*) > 0;
    WHEN 6 THEN PERFORM transfer(recent, 'owner' || number);
    ELSE PERFORM try_reserve(jsonb_build_object('nodes', 1 + number % 3, 'duration', number * interval '20 ms'));
    END CASE;
EXCEPTION WHEN SQLSTATE 'NG001' OR SQLSTATE 'NG002' OR invalid_parameter_value OR object_not_in_prerequisite_state
               OR deadlock_detected THEN
END
$$;
TRUNCATE reservations, events;
SELECT consume('whole', NULL), consume('batches', NULL);
ALTER DATABASE postgres SET deadlock_timeout = '50 ms';
SQL
my $change = <<'SQL';
\set kind random(0, 12)
\set number random(1, 60)
\set ending random(0, 3)
BEGIN;
SELECT public.change(:kind, :number);
\sleep :number ms
SQL
my $end = "\\if :ending = 0\nROLLBACK;\n\\else\nCOMMIT;\n\\endif\n";
my %scripts = (
    'change@8' => $change . $end,
    'whole@1' => "\\set ending random(0, 3)\nBEGIN;\nSELECT public.consume('whole', NULL);\n$end",
    'batches@1' => "\\set ending random(0, 3)\nBEGIN;\nSELECT public.consume('batches', 9);\n$end",
    'own@1' => "${change}SELECT public.consume('batches', 1000);\n"
      . "INSERT INTO nodegroup.reservations (during) VALUES ('empty');\n$end");

my $finish = run_scripts($server->connstr('postgres'), [qw(--client=16 --time=100)], %scripts);
ok($server->poll_query_until('postgres', 'SELECT count(*) > 200 FROM nodegroup.events'), 'sixteen writers are at work');
$server->stop('immediate');
$finish->();
$server->start;
my ($status, $log) = run_scripts($server->connstr('postgres'), [qw(--client=16 --transactions=30)], %scripts)->();
is($status, 0, 'and go on after a crash') or diag($log);

$reader = session($server);
run($reader, "$prelude SELECT release(id) FROM reservations; SELECT consume('whole', NULL)");
1 while run($reader, q{SELECT consume('batches', 50)});
is(run($reader, 'SELECT string_agg(DISTINCT action, $$ $$) FROM got'),
    'amend drain end extend release repair reserve sql start transfer undrain', 'every action has come');
cmp_ok(run($reader, q{SELECT count(*) FROM (SELECT id < max(id) OVER (ORDER BY place) AS late FROM got WHERE consumer = 'whole') g WHERE late}),
    '>', 0, 'commits were out of order');
for my $consumer (qw(whole batches)) {
    is(run($reader, <<"SQL"), '', "$consumer: each event has come once");
WITH told AS (SELECT id FROM got WHERE consumer = '$consumer' AND id IS NOT NULL)
(TABLE told EXCEPT ALL SELECT id FROM events) UNION ALL (SELECT id FROM events EXCEPT ALL TABLE told)
SQL
    my $moments = "(SELECT place, action, reservation, unnest(nodes) AS node FROM got WHERE consumer = '$consumer' AND id IS NULL) m";
    is(run($reader, <<"SQL"), '', '  on each node, every start has its end before the next start');
SELECT node FROM $moments GROUP BY node
HAVING string_agg(action || reservation || ' ', '' ORDER BY place) !~ '^(?:start\\d+ end\\d+ )*\$'
UNION ALL
SELECT node FROM $moments GROUP BY node, reservation HAVING string_agg(action, '' ORDER BY place) !~ '^(startend)+\$'
SQL
    is(run($reader, "SELECT reservation, node FROM allocations EXCEPT SELECT reservation, node FROM $moments"),
        '', '  and all that has run has had a start');
}

# A restore, on a server whose transaction ids are behind those in the dump.
run($reader, q{SELECT set_available('n1', true), book('n1', '1 hour'); SELECT consume('whole', NULL)});
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump.sql';
$server->command_ok([ 'pg_dump', '-f', $dump, 'postgres' ], 'a dump');
my $events = run($reader, 'SELECT count(*), max(id), max(xid) FROM events');
my $other = PostgreSQL::Test::Cluster->new('restored');
$other->init;
$other->start;
run_command([ 'psql', '-Xq', '-f', $dump, $other->connstr('postgres') ]);
my $restored = session($other);
is(run($restored, "$prelude SELECT count(*), max(id), max(xid) FROM events"), $events, 'a restore brings the events, and adds none');
is(run($restored, 'SELECT max(xid) > pg_current_xact_id() FROM events'), 't', 'some seem to lie in the future');
like(run($restored, q{SELECT poll('whole')}), qr/\Astart \d+ \{n1\}\z/, 'a consumer begins with what is running');
is(run($restored, q{SELECT FROM set_available('n1', false); SELECT poll('whole')}), 'drain {n1}', 'and gets only new events');

done_testing();
