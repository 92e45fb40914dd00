# The solver agrees with the verdicts in $DATA_DIR/shapes, and its placements keep every rule.
use strict;
use warnings;

use JSON::PP;
use List::Util qw(all sum0 uniq);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('shapes');
$server->init;
$server->start;
$server->safe_psql('postgres', <<"SQL");
CREATE EXTENSION nodegroup;
ALTER DATABASE postgres SET search_path = public, nodegroup;
SET search_path = public, nodegroup;

CREATE TABLE fleets (fleet text, name text, rack text, switch text, pod text, pdu text, fs text,
                     cpus int, memory_gib int, gpus int);
\\copy fleets FROM '$ENV{DATA_DIR}/shapes/fleets.csv' (FORMAT csv, HEADER)
INSERT INTO nodes (name, properties, capacity)
SELECT 'f' || fleet || name, to_jsonb(f) - '{name,cpus,memory_gib,gpus}'::text[],
       format('cpus=%s,memory=%sGiB,gpus=%s', cpus, memory_gib, gpus)::resources
FROM fleets f;

CREATE FUNCTION amounts(r resources) RETURNS jsonb
RETURN (SELECT jsonb_object_agg(t, coalesce(amount(r, t), 0)) FROM unnest('{cpus,memory,gpus}'::text[]) t);
CREATE FUNCTION attempt(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS \$\$
BEGIN
    RETURN (SELECT coalesce(jsonb_agg(n.properties || jsonb_build_object('node', n.name, 'part', p.part,
                       'share', amounts(p.share), 'capacity', amounts(n.capacity))), '[]')
            FROM pick(request) p JOIN nodes n ON n.name = p.node);
EXCEPTION WHEN SQLSTATE 'NG003' THEN
    RETURN 'null';
END
\$\$;
SQL

sub grouped {
    my ($rows, $key) = @_;
    my %groups;
    push @{ $groups{ $_->{$key} } }, $_ foreach @$rows;
    return map { $groups{$_} } sort { $key eq 'part' ? $a <=> $b : $a cmp $b } keys %groups;
}

sub values_of {
    my ($rows, $key) = @_;
    return scalar uniq map { $_->{$key} } @$rows;
}

sub taken {
    my ($rows, $term) = @_;
    return sum0 map { $_->{share}{$term} } @$rows;
}

sub keeps_rules {
    my ($part, $rows) = @_;
    my %rule = map { $_ => $part->{$_} // {} } qw(max_per max_groups per_node per_task total);
    my @checks = (
        !$part->{nodes} || $part->{nodes} == @$rows,
        map({ values_of($rows, $_) == 1 } @{ $part->{same} // [] }),
        map({ values_of($rows, $_) <= $rule{max_groups}{$_} } keys %{ $rule{max_groups} }),
        map({ taken($rows, $_) == $rule{total}{$_} } keys %{ $rule{total} }),
        map({ taken($rows, $_) == $part->{tasks} * $rule{per_task}{$_} } keys %{ $rule{per_task} }));
    foreach my $key (keys %{ $rule{max_per} }) {
        push @checks, map { values_of($_, 'node') <= $rule{max_per}{$key} } grouped($rows, $key);
    }
    foreach my $share (map { $_->{share} } @$rows) {
        push @checks, map { $share->{$_} == $rule{per_node}{$_} } keys %{ $rule{per_node} };
        push @checks, map { $share->{$_} % $rule{per_task}{$_} == 0 } keys %{ $rule{per_task} };
    }
    return all { $_ } @checks;
}

sub is_valid {
    my ($request, $rows) = @_;
    my @leaves = map { ($_) x ($_->{copies} // 1) } @{ $request->{parts} // [] };
    my @pieces = @leaves ? grouped($rows, 'part') : ();
    my @checks = (keeps_rules($request, $rows), @pieces == @leaves);
    push @checks, map { keeps_rules($leaves[$_], $pieces[$_]) } 0 .. $#pieces;
    foreach my $key (@{ $request->{apart} // [] }, $request->{share_nodes} ? () : 'node') {
        push @checks, map { values_of($_, 'part') == 1 } grouped($rows, $key);
    }
    foreach my $uses (grouped($rows, 'node')) {
        push @checks, map { taken($uses, $_) <= $uses->[0]{capacity}{$_} } qw(cpus memory gpus);
    }
    return all { $_ } @checks;
}

my $json = JSON::PP->new->allow_nonref;
my @cases = map { $json->decode($_) } split /\n/, slurp_file("$ENV{DATA_DIR}/shapes/requests.jsonl");
cmp_ok(scalar @cases, '>', 0, 'there are cases');

my $script = join '', map {
    'SELECT attempt($$' . $json->encode({ %{ $_->{request} }, match => { fleet => "$_->{fleet}" } }) . "\$\$);\n"
} @cases;
my @results = split /\n/, $server->safe_psql('postgres', $script);
my (@undecided, @loose);
foreach my $case (@cases) {
    my $rows = $json->decode(shift @results);
    if (!$rows) {
        push @undecided, $case->{id} if $case->{quick};
        next;
    }
    is(@$rows ? 'fits' : 'no', $case->{fits} ? 'fits' : 'no', "$case->{id}: the verdict");
    next if !@$rows;
    ok(is_valid($case->{request}, $rows), "$case->{id}: the placement keeps the rules");
    next if !$case->{compact};
    my $values = values_of($rows, $case->{request}{compact});
    cmp_ok($values, '>=', $case->{compact}, "$case->{id}: no fewer values than the proved least");
    push @loose, $case->{id} if $values > $case->{compact};
}
cmp_ok(scalar @undecided, '<=', 2, "few of the quick requests are undecided: @undecided");
cmp_ok(scalar @loose, '<=', 1, "few placements are not the most compact: @loose");

$server->stop;
done_testing();
