# What the index keeps in shared memory, what it gives back, and how it does without.
use strict;
use warnings;
use Fleet;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

# With mmap each segment is a file in the data directory, so the test can count them.
my $server = fleet_server(
    'memory',
    nodes => 2000,
    conf  => [ 'dynamic_shared_memory_type = mmap', 'wal_buffers = 16MB' ]);
my $segments = sub { scalar(() = glob $server->data_dir . '/pg_dynshmem/*') };
my $session = session($server);
my $heaps = q{SELECT string_agg(concat_ws(' ', properties, hits, derivations), '; ' ORDER BY properties)
              FROM nodegroup.bucket_heaps};
my $ask = sub { run($session, join '', map { "SELECT FROM nodegroup.pick(2, '{$_}');" } @_) };

# A segment lasts until each backend that mapped it has left or ended a transaction.
sub segments_come_to {
    my ($expected, $name) = @_;
    for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default) {
        run($session, 'SELECT');
        last if $segments->() == $expected;
        usleep(100_000);
    }
    return is($segments->(), $expected, $name);
}

run($session, <<'SQL');
UPDATE nodegroup.nodes SET properties = properties || jsonb_build_object('a', id % 3, 'b', id % 5, 'c', id % 7)
SQL
my $without_index = $segments->();
$ask->('a', 'a');
my $build = run($session, 'SELECT plain.build()');
is(run($session, $heaps), '{a} 2 0', 'a subset gets its heap when it is first asked for');
$ask->('a,b', 'b,a', 'a,b');
is(run($session, $heaps), '{a} 2 3', 'a finer one is derived from that');
$ask->('a,b');
is(run($session, $heaps), '{a} 2 3; {a,b} 1 0', 'until it is promoted');

my $bytes = run($session, 'SELECT sum(bytes) FROM nodegroup.bucket_heaps');
run($session, 'SET nodegroup.heap_cache_size = ' . int(1.25 * $bytes / 1024));
$ask->('a', 'c');
is(run($session, $heaps), '{a} 3 3; {c} 1 0', 'the heap that was used longest ago makes room');

run($session, q{SELECT nodegroup.register_node('new', '{"a": "other", "c": 1}')});
$ask->('a');
is(run($session, q{SELECT buckets, hits FROM nodegroup.bucket_heaps WHERE properties = '{a}'}),
    '4|4', 'a change is applied to the heap that is there');
run($session, 'SET nodegroup.heap_cache_size = 0');
agrees($session, 'answers need no heap');
is(run($session, $heaps), '', 'and a smaller setting evicts');
is(run($session, 'RESET nodegroup.heap_cache_size; SELECT plain.build()'), $build, 'all without a rebuild');

my $indexed = q{SELECT string_agg(coalesce(datname, 'dropped'), ',' ORDER BY datname)
                FROM nodegroup.shared_indexes s LEFT JOIN pg_database d ON d.oid = s.database};
my $with_index = $segments->();
$server->safe_psql('postgres', 'CREATE DATABASE one');
fill_database($server, 'one', 8);
agrees($server, 'a second database', 'one');
$server->safe_psql('postgres', "CREATE DATABASE $_ TEMPLATE one") for qw(two three);
for my $copy (qw(two three)) {
    $server->safe_psql($copy, "SELECT plain.move('n1', '$copy')");
    agrees($server, "its copy $copy", $copy);
}
agrees($server, 'its copies have not touched it', 'one');
is(run($session, $indexed), 'one,postgres,three,two', 'each has its own index');
segments_come_to($with_index + 3, 'in its own segment');

my $drop = 'SET client_min_messages = warning; DROP EXTENSION nodegroup CASCADE';
$server->safe_psql('one', "BEGIN; $drop; ROLLBACK");
agrees($server, 'after a DROP EXTENSION that is rolled back', 'one');
$server->safe_psql('one', $drop);
segments_come_to($with_index + 2, 'DROP EXTENSION frees the index');
run($session, 'DROP DATABASE two');
segments_come_to($with_index + 1, 'so does DROP DATABASE');
$server->safe_psql('template1', 'DROP DATABASE three');
$ask->('');
segments_come_to($with_index, 'or, if that session had not loaded the library, the next call anywhere');

run($session, "SET nodegroup.shared_memory = '100kB'");
agrees($session, 'an index that exceeds the setting');
is(run($session, $indexed), '', 'is not shared');
segments_come_to($without_index, 'and takes no shared memory');

my $grow = q{UPDATE nodegroup.nodes SET properties = properties || jsonb_build_object('note', repeat(md5(name), 30))
             WHERE id <= 900};
my $shrink = q{UPDATE nodegroup.nodes SET properties = properties - 'note' WHERE id <= 900};
for my $end ('COMMIT', 'ROLLBACK') {
    run($session, 'RESET nodegroup.shared_memory; SELECT plain.check()');
    my $limit = run($session, 'SELECT bytes_reserved / 1024 + 64 FROM nodegroup.shared_indexes');
    run($session, "SET nodegroup.shared_memory = $limit; BEGIN");
    run($session, $end eq 'COMMIT' ? "$grow; COMMIT" : $grow =~ s/30/2000/r =~ s/900/50/r);
    agrees($session, "an index that outgrows the setting in mid-change, before $end");
    run($session, $end eq 'COMMIT' ? $shrink : $end);
    agrees($session, '  and afterwards');
}

# A limit on the size of one backend's files fails dsm_create as a full /dev/shm does.
SKIP: {
    my $starved = session($server);
    my $pid = run($starved, 'SELECT pg_backend_pid()');

    run($session, 'RESET nodegroup.shared_memory; SELECT plain.check()');
    run($starved, 'SELECT plain.check()');

    # It could not write a page or WAL either, so it must find nothing to prune, hint or flush.
    run($session, "$grow; VACUUM FREEZE; CHECKPOINT");
    skip 'prlimit is missing', 5 unless eval { run_log([ 'prlimit', "--pid=$pid", '--fsize=16384' ]) };
    like(error_of($starved, 'SET client_min_messages = log; SELECT plain.check(); RESET client_min_messages'),
        qr/\ALOG: +nodegroup could not get \d+ more bytes/, 'the system has no more shared memory');
    agrees($starved, 'and the answers are right');
    is(run($session, $indexed), '', 'from no shared index');
    is($segments->(), $without_index, 'the attempts leave nothing behind');
    agrees($session, 'once there is memory, it is shared again');
}

# A package upgrade replaces the library's file under sessions that have loaded it.
my $library = PostgreSQL::Test::Utils::tempdir . '/nodegroup.so';
my $code = slurp_file($server->config_data('--pkglibdir') . '/nodegroup.so');
append_to_file($library, $code);
$server->safe_psql('one', q{SET client_min_messages = warning; DROP SCHEMA plain CASCADE});
fill_database($server, 'one', 8);
$server->safe_psql('one', "UPDATE pg_proc SET probin = '$library' WHERE probin = '\$libdir/nodegroup'");
my %release = (old => session($server, 'one'));
my $old_build = run($release{old}, 'SELECT FROM plain.check(); SELECT plain.build()');

unlink $library or die "cannot remove $library: $!";
append_to_file($library, $code =~ s/nodegroup layout \K\d/x/gr);
$release{new} = session($server, 'one');
is(run($release{new}, 'SELECT count(*) FROM nodegroup.shared_indexes'), 0, 'a library of another layout sees no index');
for my $writer (qw(new old)) {
    run($release{$writer}, qq{SELECT plain.move('n1', '$writer'), nodegroup.reserve('{"duration": "1 day"}')});
    agrees($release{$_}, "the $_ library follows the writes of the $writer one") for qw(new old);
}
is(run($release{new}, 'SELECT plain.build()') . ' ' . run($release{old}, 'SELECT plain.build()'),
    "1 $old_build", 'each in an index of its own');

$server->append_conf('postgresql.conf', "shared_preload_libraries = nodegroup");
$server->restart;
$session = session($server);
is(run($session, q{SELECT count(*) FROM pg_shmem_allocations WHERE name ^@ 'nodegroup'}), 1,
    'a preloaded library has its place from the start');
$server->safe_psql('postgres', 'CREATE DATABASE four');
fill_database($server, 'four', 8);
$without_index = $segments->();
agrees($server, 'and answers', 'four');
segments_come_to($without_index + 1, 'from shared memory');
$server->safe_psql('template1', 'DROP DATABASE four');
segments_come_to($without_index, 'which any DROP DATABASE frees at once');

done_testing();
