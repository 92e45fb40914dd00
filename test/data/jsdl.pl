# Each document under $DATA_DIR/jsdl gives the request that its elements spell out, or names one.
use strict;
use warnings;

use File::Basename;
use JSON::PP;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('jsdl');
$server->init(extra => ['--encoding=UTF8']);
$server->start;
$server->safe_psql('postgres', 'CREATE EXTENSION nodegroup');

my %one_cpu = (per_node => { cpus => 1 });
my $scratch = "filesystems is null or filesystems = 'SCRATCH'";
my $domain = "name like '%.example.org'";
my %expected = (
    'genesisii_example-filesystem-jsdl.xml' => { %one_cpu, filter => [$scratch] },
    'genesisii_example-linux-jsdl.xml' => qr/cannot express "or"/,
    'genesisii_simple-mpi.jsdl' => { nodes => 2, per_node => { cpus => 4 } },
    'genesisii_simple-scratcher.jsdl' =>
      { %one_cpu, filter => [ $scratch, "filesystem_types is null or filesystem_types = 'spool'" ] },
    'gridsam_bes-netstat.jsdl' => { total => { cpus => 1 } },
    'gridway_basicExample.xml' => { %one_cpu, match => { arch => 'x86_32' }, filter => [$domain] },
    'gridway_HPCProfileExample.xml' => {
        match => { arch => 'x86_32', os => 'linux', os_version => '2.6.9-1.66' },
        filter => [ 'cpu_speed >= 100000000', $domain ],
        per_node => { cpus => 10, memory => '[10000000,)', disk => '[500000000,)' },
    },
    'unicorex_date_with_resources.jsdl' => { %one_cpu, duration => '00:00:30' },
);

my @files = glob "$ENV{DATA_DIR}/jsdl/*";
is_deeply([ sort map { basename($_) } @files ], [ sort keys %expected ], 'every document is known');
foreach my $file (@files) {
    my $name = basename($file);
    my $body = slurp_file($file) =~ s/'/''/gr;
    my (undef, $request, $error) = $server->psql('postgres', "SELECT nodegroup.translate_job('$body')");
    if (ref $expected{$name} eq 'Regexp') {
        like($error, $expected{$name}, "$name is refused");
    } else {
        is_deeply($error || decode_json($request), $expected{$name}, $name);
    }
}

done_testing();
