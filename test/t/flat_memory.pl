# A backend's memory does not grow with the number of calls, nor does the index with changes.
use strict;
use warnings;
use Fleet;
use List::Util qw(min);
use Test::More;

my $server = fleet_server('flat');
my $session = session($server);

run($session, <<'SQL');
CREATE FUNCTION used() RETURNS numeric LANGUAGE plpgsql AS $$
BEGIN
    RETURN sum(used_bytes) FROM pg_backend_memory_contexts;
END $$;

-- Both return the growth after the first tenth of the calls.
CREATE FUNCTION growth_in_statement(call text, calls int, OUT growth numeric) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT sum(CASE i WHEN %s THEN -used() WHEN %s THEN used() END + 0 * found)
                    FROM (SELECT generate_series(1, %2$s) AS i) s, LATERAL (SELECT count(*) AS found FROM %s) c',
                   calls / 10, calls, call) INTO growth;
END $$;

CREATE PROCEDURE growth_over_transactions(command text, calls int, INOUT growth numeric DEFAULT 0)
    LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..calls LOOP
        EXECUTE command USING i;
        COMMIT;
        IF i IN (1, calls / 10, calls) THEN
            growth := used() - CASE i WHEN calls THEN growth ELSE 0 END;
        END IF;
    END LOOP;
END $$;

SELECT nodegroup.add_dag('dag'), nodegroup.add_job('dag', 'job');
SELECT growth_in_statement('abs(i)', 10);
SQL

# One leaked allocation a call would take at least 16 bytes each time.
sub is_flat {
    my ($growth, $calls, $name) = @_;
    return cmp_ok($growth, '<', min(8 * $calls, 65536), "$calls times $name");
}

sub in_transactions {
    my ($command) = @_;
    return run($session, "CALL growth_over_transactions(\$\$$command\$\$, 500)");
}

my %calls = (
    q{nodegroup.pick(1 + i % 2, '{rack}')} => 1_000_000,
    q{nodegroup.groups(1 + i % 2, '{rack,site}')} => 5000,
    q{nodegroup.rank_nodes('load_avg + ' || i)} => 5000,
    q{nodegroup.pick(nodegroup.request(nodes => 3, max_per => '{"rack": 1}', filter => 'cpus < ' || i))} => 5000,
    q{nodegroup.pick(nodegroup.request(start => 'earliest', duration => i * interval '1 s'))} => 5000,
    q{nodegroup.job_priorities('dag' || left('', i))} => 2000,
    q{nodegroup.read_nodes('NodeName=n' || i || ' CPUs=4', 'slurm_conf')} => 2000,
);
is_flat(run($session, "SELECT growth_in_statement(\$\$$_\$\$, $calls{$_})"), $calls{$_}, $_) for sort keys %calls;

# The server itself keeps a few bytes for each commit of a procedure.
run($session, 'CREATE TABLE ordinary (i int)');
my $of_any_commit = in_transactions('INSERT INTO ordinary VALUES ($1)');

my $change = <<'SQL';
SELECT nodegroup.register_node('n1', jsonb_build_object('rack', 'r' || $1),
                               metrics => jsonb_build_object('load_avg', $1)),
       nodegroup.rank_nodes('load_avg'), nodegroup.pick(1, '{rack}')
SQL
is_flat(in_transactions($change) - $of_any_commit, 500, 'a change and a read');
my $size = 'SELECT plain.check(); SELECT build, bytes_in_use FROM nodegroup.shared_indexes';
my $before = run($session, $size);
in_transactions($change);
is(run($session, $size), $before, 'the shared index keeps its size');

is_flat(in_transactions(<<'SQL') - $of_any_commit, 500, 'reserve and release');
SELECT nodegroup.release(min(reservation))
FROM nodegroup.reserve('{"nodes": 2, "start": "2100-01-01", "duration": "1 hour"}')
SQL

done_testing();
