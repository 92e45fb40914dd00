# Every DAGMan file under $DATA_DIR/dag imports, and HTCondor's priority test gives its answers.
use strict;
use warnings;

use File::Basename;
use JSON::PP;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('dags');
$server->init;
$server->start;
$server->safe_psql('postgres', 'CREATE EXTENSION nodegroup');

sub query { return $server->safe_psql('postgres', "SET search_path = nodegroup; $_[0]"); }
sub literal { return "'" . ($_[0] =~ s/'/''/gr) . "'"; }

foreach my $folder (glob "$ENV{DATA_DIR}/dag/*") {
    my %files = map { basename($_) => slurp_file($_) } glob "$folder/*";
    my $files = literal(encode_json(\%files));

    # An included file is no DAG of its own, and is read with the one that names it.
    my %included = map { $_ => 1 } map { /^include\s+(\S+)/mgi } values %files;
    foreach my $name (grep { /\.dag$/ && !$included{$_} } sort keys %files) {
        my @pending = ($name);
        my $jobs = 0;
        while (my $text = $files{ shift(@pending) // '' }) {
            $jobs += () = $text =~ /^(?:job|final|subdag)\s/mgi;
            push @pending, $text =~ /^(?:include|splice\s+\S+|subdag\s+\S+\s+\S+)\s+(\S+)/mgi;
        }
        is(query("SELECT import_dag('$name', " . literal($files{$name}) . ", $files, 7)"),
            $jobs, "$name has $jobs jobs");
    }
}

# Jobs A, B, C, subdagD, D, E, subdagE, F.
my %effective = (
    explicit_plus_dag => '67 7 12 107 117 107 -13 17',
    max => '60 60 7 100 100 100 7 30',
    max_plus_dag => '67 74 12 107 117 107 19 49',
    sum => '67 74 12 119 129 119 -1 29');
foreach my $scheme (sort keys %effective) {
    is( query(qq{SELECT string_agg(effective::text, ' ' ORDER BY job COLLATE "C")
                 FROM job_priorities('job_dagman_propogate_priorities.dag', '$scheme')}),
        $effective{$scheme}, "priorities under $scheme");
}

is( query(q{SELECT string_agg(job || '=' || explicit, ' ' ORDER BY job COLLATE "C")
            FROM job_priorities('job_dagman_all_nodes.dag')}),
    'NodeA=10 NodeB=100 NodeC=10 NodeF=0 SpliceA+NodeX=20 SpliceA+NodeY=20 SpliceA+NodeZ=20',
    'ALL_NODES keeps to its own file, and the last priority wins');
is( query(q{SELECT string_agg(regexp_replace(parent || '>' || child, 'Splice|\+Node', '', 'g'), ' '
                              ORDER BY parent)
            FROM dependencies WHERE dag = 'job_dagman_splice_connect-A.dag'}),
    'AA>BA AB>BB AC>BC BA>CC BB>CB BC>CA',
    'pins connect splices');

done_testing();
