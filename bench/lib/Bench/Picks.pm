# Picking nodes, on quiet, scattered and busy fleets.
package Bench::Picks;

use strict;
use warnings;

use Exporter 'import';
use List::Util 'reduce';

use Bench::Queries;
use Bench::Timing;

our @EXPORT = qw(load_fleet quiet_fleet scattered_fleet busy_fleet new_subsets shapes);

my $RANK = '"rank": "load_avg / threads", ';
my $TWO_HOURS = '"duration": "2 hours", ';
my $TARGET_SIZE = 100_000;

sub load_fleet {
    my ($size, %options) = @_;
    new_database();
    script('fleet', n => $size, scattered => 'false', idle => 'false', %options);
}

sub at_target_size { $_[0] == $TARGET_SIZE ? $_[1] : undef }

sub whole_nodes {
    my ($keys, $target) = @_;
    my %jobs = (
        '16 whole nodes, tightest' => pick_with($keys . '"nodes": 16'),
        '16 whole nodes, largest'  => pick_with($keys . '"nodes": 16, "fit": "largest"'),
        'whole nodes, no fit'      => pick_with($keys . '"nodes": 33'),
    );
    my @names = sort keys %jobs;
    expect_rows(/no fit/ ? 0 : 16, $jobs{$_}) for @names;
    my ($floor, @ours) = race($FLOOR, @jobs{@names});
    costs($names[$_], $ours[$_], 'floor', $floor, $target) for 0 .. $#names;
    return $ours[1];
}

sub against_sql {
    my ($job, $rows, $target, @scripts) = @_;
    expect_rows($rows, $_) for @scripts;
    my ($ours, @sql) = race(@scripts);
    faster($job, $ours, (reduce { $a->{median} < $b->{median} ? $a : $b } @sql), $target);
    return $ours;
}

sub ranked_and_no_fit {
    my ($size, $source, $keys, $target) = @_;
    return (
        ranked => against_sql('ranked by a formula', 16, at_target_size($size, $target),
            pick_share($ROOMY, $keys . $RANK), sql_ranked($source)),
        'no fit' => against_sql('a share with no fit', 0, at_target_size($size, $target),
            pick_share($SCARCE, $keys), sql_no_fit($source)),
    );
}

sub growth {
    my ($size, $now, $before) = @_;
    my $tenth = $before->{ $size / 10 };
    costs("$_, ten times the nodes", $now->{$_}, 'a tenth', $tenth->{$_}, 12) for $tenth ? sort keys %$now : ();
    $before->{$size} = $now;
}

sub first_calls {
    my ($size) = @_;
    my $scan = "SELECT count(properties -> 'switch') FROM nodes";
    my $pick = pick_with('"nodes": 16');
    my $after_restart = sub { my ($sql) = @_; fastest_of(3, sub { restart(); once($sql) }) };

    costs('first call after a restart', $after_restart->($pick), 'scan', $after_restart->($scan),
        at_target_size($size, 10));
    query($pick, 'UPDATE nodes SET reason = NULL', 'VACUUM nodes');
    costs('first call after updating every node', once($pick), 'scan', once($scan));
}

sub memory {
    my ($size) = @_;
    query('SET nodegroup.heap_promotion = 0',
        map { qq(SELECT FROM pick('{$RANK"same": [$_]}')) } '"switch", "nfs"', '"rack"', '"site", "power"', '"switch"');
    my $bytes = query('SELECT bytes_reserved / nodes FROM shared_indexes WHERE nodes > 0');
    my $heaps = query('SELECT count(*) FROM bucket_heaps');
    note("shared memory, with $heaps cached subsets", sprintf '%9s bytes a node%s', $bytes,
        $size != $TARGET_SIZE ? '' : $bytes > 300 ? ' (target 300, MISSED)' : ' (target 300)');
}

sub quiet_fleet {
    my %before;
    for my $size (@_) {
        heading("A quiet fleet of $size nodes");
        load_fleet($size);
        my $whole = whole_nodes('', 1.4);
        against_sql('16 whole nodes, tightest', 16, undef, pick_with('"nodes": 16'), sql_tightest());
        against_sql('tightest share', 16, at_target_size($size, 1.5), pick_share($ROOMY, ''), sql_tightest($ROOMY));
        growth($size, { 'whole nodes' => $whole, ranked_and_no_fit($size, $IDLE, '', 150) }, \%before);
        memory($size);
        first_calls($size);
    }
}

sub scattered_fleet {
    my %before;
    for my $size (@_) {
        heading("$size nodes, registered in random order");
        load_fleet($size, scattered => 'true');
        whole_nodes('', 1.4);
        growth($size, { ranked_and_no_fit($size, $IDLE, '', 100) }, \%before);
    }
}

sub under_writer {
    my ($size, $quiet) = @_;
    my %scripts = (ranked => pick_share($ROOMY, $TWO_HOURS . $RANK), 'no fit' => pick_share($SCARCE, $TWO_HOURS));
    my %sql = (ranked => (sql_ranked($BUSY))[0], 'no fit' => sql_no_fit($BUSY));
    my @names = sort keys %scripts;
    my $node = "\\set i random(1, $size)\n\\set load random(0, 64)\n";
    my @times = in_background(
        sub { return (race({ calls => 500 }, @scripts{@names}), race({ calls => 2 }, @sql{@names})) },
        "${node}SELECT report_load('n' || :i, jsonb_build_object('load_avg', :load::int));" => 1000,
        qq(${node}SELECT FROM try_reserve('{"hosts": "n' || :i || '", "per_node": "cpus=1", "duration": "5 seconds"}');) => 100,
    );
    for my $i (0 .. $#names) {
        costs("$names[$i], under the writer", $times[$i], 'quiet', $quiet->{ $names[$i] }, at_target_size($size, 3));
        faster('  its median', $times[$i], $times[ $i + @names ]);
        faster('  its 99th percentile', map { +{ median => $_->{p99} } } @times[ $i, $i + @names ]);
    }
}

sub busy_fleet {
    my %before;
    for my $size (@_) {
        heading("$size nodes, nine in ten of them with running reservations");
        load_fleet($size, idle => 'true');
        script('busy');
        my $whole = pick_with('"nodes": 4');
        expect_rows(4, $whole);
        my ($floor, $now, $window) = race($FLOOR, $whole, pick_with($TWO_HOURS . '"nodes": 4'));
        costs('4 whole nodes, now', $now, 'floor', $floor);
        costs('4 whole nodes, for two hours', $window, 'floor', $floor);
        my %quiet = ranked_and_no_fit($size, $BUSY, $TWO_HOURS, 50);
        growth($size, \%quiet, \%before);
        under_writer($size, \%quiet);
    }
}

sub new_subsets {
    heading("$TARGET_SIZE nodes with 30 properties, and subsets never asked for before");
    new_database();
    script('wide', n => $TARGET_SIZE);
    for my $subset ([ 4, 9 ], [ 21, 27 ], [ 1, 12, 30 ], [ 2, 4, 9 ], [ 5, 16, 21, 27 ]) {
        my $columns = join ', ', map { "p$_" } @$subset;
        my $sql = "SELECT $columns FROM wide GROUP BY $columns HAVING count(*) >= 16 ORDER BY count(*) LIMIT 1";
        faster($columns, once('SELECT FROM pick(1)', "SELECT node FROM pick(16, '{$columns}')"),
            fastest_of(3, sub { once($sql, $sql) }), 1);
    }
}

sub shapes {
    my $share = '"per_node": "cpus=8,memory=32GiB"';
    my @shapes = (
        total             => '"same": ["switch"], "total": "cpus=400,memory=1TiB"',
        tasks             => '"same": ["switch"], "tasks": 64, "per_task": "cpus=4,memory=8GiB"',
        max_per           => qq("nodes": 16, "same": ["site"], "max_per": {"rack": 1}, $share),
        max_groups        => qq("nodes": 40, "same": ["site"], "max_groups": {"switch": 2}, $share),
        compact           => qq("nodes": 64, "same": ["site"], "compact": "switch", $share),
        'compact, balance' => qq("nodes": 64, "compact": "rack", "balance": true, $share),
        'three racks of four' => qq("parts": [{"copies": 3, "nodes": 4, "same": ["rack"], $share}], "apart": ["rack"]),
        'a leader with workers' =>
          qq("same": ["switch"], "parts": [{"per_node": "cpus=32"}, {"nodes": 12, $share}]),
        otherwise          => qq("nodes": 33, "same": ["switch"], $share, "otherwise": [{"same": ["power"]}]),
        all                => qq("nodes": "all", "same": ["switch"], $share),
        'a range of nodes' => qq("nodes": "[4,64]", "prefer": "most", "same": ["switch"], $share),
        'a range of cpus'  => '"nodes": 16, "prefer": "most", "same": ["switch"], "per_node": {"cpus": "[4,64]"}',
    );
    my @ungrouped = (
        'ungrouped total'  => '"total": "cpus=400,memory=1TiB"',
        'tasks with compact' => '"tasks": 512, "per_task": "cpus=4,memory=8GiB", "compact": "switch"',
    );
    my %ungrouped = @ungrouped;
    push @shapes, @ungrouped;
    heading("Shapes on $TARGET_SIZE nodes");
    load_fleet($TARGET_SIZE);
    while (my ($name, $keys) = splice @shapes, 0, 2) {
        my $sql = "SELECT node FROM pick('{$keys}'::jsonb);";
        query("SELECT EXISTS (" . ($sql =~ s/;$//r) . ")") eq 't' or die "The shape \"$name\" does not fit.\n";
        my ($ours, $ranked) = race($sql, pick_share($ROOMY, $RANK));
        costs($name, $ours, 'ranked', $ranked, $ungrouped{$name} ? 10 : 20);
    }
}

1;
