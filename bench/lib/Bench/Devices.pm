# What devices cost a pick, and how well examples/gpu_packing.sql packs the pods of a trace.
package Bench::Devices;

use strict;
use warnings;

use Exporter 'import';
use File::Basename 'basename';
use FindBin;
use List::Util qw(first sum);

use Bench::Timing;

our @EXPORT = qw(device_picks replay_gpu_traces);

# The mean allocation ratios that the authors of FGD published for it.
my %PUBLISHED = (default => 95.39, gpushare100 => 86.90);

sub device_picks {
    my $cpus = '"per_node": "cpus=\' || :cpus || \',gpus=';
    my @jobs = (
        'half a GPU'             => 1,  qq(${cpus}0.5"),
        'two GPUs'               => 1,  qq(${cpus}2"),
        '16 nodes on one switch' => 16, qq(${cpus}1.5", "nodes": 16, "same": ["switch"]),
        'a type of GPU'          => 1,  qq(${cpus}2", "devices": {"gpus": {"match": {"gpu_type": "a100"}}}),
        'four linked GPUs'       => 1,  qq(${cpus}4", "devices": {"gpus": {"same": ["nvlink"]}}),
        'ranked by left_over'    => 1,  qq(${cpus}0.5", "rank": "left_over(gpus) + whole(gpus) / 100"),
        'no fit'                 => 0,  qq(${cpus}7.5", "nodes": 8, "same": ["switch"]),
        'no GPU'                 => 1,  qq(${cpus}0"),
    );

    heading('10000 nodes of 8 GPUs, nine in ten of them in use, as devices and only counted');
    query('DROP DATABASE IF EXISTS counted WITH (FORCE)');
    new_database();
    script('gpu_fleet', devices => 'false');
    {
        local $ENV{PGDATABASE} = 'postgres';
        query('ALTER DATABASE bench RENAME TO counted');
    }
    new_database();
    script('gpu_fleet', devices => 'true');
    while (my ($job, $rows, $keys) = splice @jobs, 0, 3) {
        my $pick = qq(\\set cpus random(2, 6)\nSELECT node FROM pick('{"duration": "2 hours", $keys}'););
        expect_rows($rows, $pick);

        # Without devices, one packs by what is free.
        my ($ours, $counted) = race({ databases => [qw(bench counted)] }, $pick, $pick =~ s/(?:left_over|whole)\(gpus\)/gpus/gr);
        costs($job, $ours, 'counted', $counted, 2);
    }
    query('DROP DATABASE counted WITH (FORCE)');
}

sub copy_from {
    my ($table, $file) = @_;
    query("\\copy $table FROM '" . ($file =~ s/'/''/gr) . "' (FORMAT csv, HEADER)");
}

sub allocated_percent {
    my ($nodes, $pods, $seed) = @_;
    new_database();
    script('gpu_trace');
    copy_from('trace_node', $nodes);
    copy_from('pod (name, cpu_milli, memory_mib, num_gpu, gpu_milli, gpu_spec)', $pods);
    query('CALL load_nodes()', "\\i '$FindBin::Bin/../examples/gpu_packing.sql'");
    query('SET synchronous_commit = off', "CALL replay($seed)");
    my ($percent, $overbooked, $unaccounted) = split /\|/, query('TABLE replay_check');
    die "$overbooked devices are overbooked, and $unaccounted GPUs lie on none.\n" if $overbooked || $unaccounted != 0;
    return $percent;
}

sub replay_gpu_traces {
    my $data = $ENV{DATA_DIR} || '../shared/data';
    my $folder = $ENV{GPU_TRACES} || "$data/gpu";
    my $nodes = first { -r } map { "$_/openb_node_list_all_node.csv" } $folder, "$folder/../inventory/alibaba", "$data/inventory/alibaba";
    my @traces = glob qq("$folder"/openb_pod_list_*.csv);

    heading('GPU traces, packed by examples/gpu_packing.sql, with no device overbooked');
    return note('skipped', 'name a folder with openb_pod_list_*.csv and openb_node_list_all_node.csv with GPU_TRACES=FOLDER')
      unless $nodes && @traces;
    for my $pods (@traces) {
        my ($name) = basename($pods) =~ /^openb_pod_list_(.*)\.csv$/;
        my @percents = map { allocated_percent($nodes, $pods, $_) } 0.1, 0.2, 0.3;
        my ($mean, $target) = (sum(@percents) / @percents, $PUBLISHED{$name});
        note($name, sprintf '%8.2f%% of the GPUs booked, from %.2f, %.2f and %.2f%s', $mean, @percents,
            $target ? sprintf(' (target %.2f%s)', $target, $mean > $target ? '' : ', MISSED') : '');
    }
}

1;
