# Timelines give the expected result for every case in $DATA_DIR/yarn/vectors.jsonl.
use strict;
use warnings;

use JSON::PP;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('yarn');
$server->init;
$server->start;
$server->safe_psql('postgres', <<'SQL');
CREATE EXTENSION nodegroup;
ALTER DATABASE postgres SET search_path = public, nodegroup;
SET search_path = public, nodegroup;

CREATE FUNCTION tick(t timestamptz) RETURNS bigint RETURN extract(epoch FROM t);
CREATE FUNCTION pair(r resources) RETURNS jsonb STRICT
RETURN jsonb_build_array(amount(r, 'memory'), amount(r, 'vcores'));
CREATE FUNCTION runs(t timeline, gaps boolean DEFAULT false) RETURNS jsonb
RETURN (SELECT coalesce(jsonb_agg(
            jsonb_build_array(tick(lower(during)), tick(upper(during))) || pair(amount)), '[]')
        FROM steps(t, gaps));
CREATE FUNCTION attempt(expression text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    result jsonb;
BEGIN
    EXECUTE 'SELECT to_jsonb(' || expression || ')' INTO result;
    RETURN coalesce(result, 'null');
EXCEPTION WHEN data_exception THEN
    RETURN '"error"';
END
$$;
SQL

sub instant { return "to_timestamp($_[0])"; }
sub seconds { return "interval '$_[0] s'"; }
sub range { return 'tstzrange(' . instant($_[0]) . ', ' . instant($_[1]) . ')'; }
sub window { return range(@{ $_[0] }{qw(start end)}); }
sub samples { return instant($_[0]{tick}) . ', ' . seconds($_[0]{step}); }
sub interval_of { return range(@{ $_[0] }) . ", 'memory=$_[0][2],vcores=$_[0][3]'::resources"; }
sub operator_of { return "'" . ($_[0]{operator} =~ s/TestNonNegative/_nonnegative/r) . "'"; }

sub apply_each {
    my ($function, $timeline, $intervals) = @_;
    $timeline = "$function($timeline, " . interval_of($_) . ')' foreach @$intervals;
    return $timeline;
}

sub by_steps { return apply_each('add_interval', "''::timeline", $_[0]); }

sub by_aggregate {
    my $rows = join ', ', map { '(' . interval_of($_) . ')' } @{ $_[0] };
    return $rows ? "(SELECT timeline_agg(d, r) FROM (VALUES $rows) v (d, r))" : "''::timeline";
}

sub expression {
    my ($case, $build) = @_;
    my $args = $case->{args};
    my $first = apply_each('remove_interval', $build->($case->{a}), $args->{remove} // []);
    $first = "periodic($first, to_timestamp(0), " . seconds($args->{period}) . ')'
      if $args->{period};
    my $removed = apply_each('remove_interval', $first, $case->{b});
    my $combine = sub {
        return 'runs(combine('
          . join(', ', $_[0], $build->($case->{b}), operator_of($args), window($args)) . '))';
    };
    my %expressions = (
        build => sub { "runs($first)" },
        remove => sub { "runs($removed)" },
        shift => sub { "runs(shift($first, " . seconds($args->{delta}) . '))' },
        at => sub { "pair(capacity_at($first, " . instant($args->{tick}) . '))' },
        earliest => sub { "coalesce(tick(earliest_start($first)), -1)" },
        latest => sub { "coalesce(tick(latest_end($first)), -1)" },
        is_empty => sub { "is_empty($first)" },
        interval_map => sub { "runs($first, true)" },
        merge => sub { $combine->($first) },
        range_overlapping => sub { "runs(slice($first, " . window($args) . '))' },
        min_in_interval => sub { "pair(min_capacity($first, " . window($args) . '))' },
        max_periodic => sub { "pair(max_periodic_capacity($first, " . samples($args) . '))' },
        periodic_remove => sub { "runs(slice($removed, " . range(0, $args->{period}) . '))' },
        periodic_merge => sub { $combine->("slice($first, " . window($args) . ')') });
    @expressions{qw(periodic_at periodic_max periodic_range)} =
      @expressions{qw(at max_periodic range_overlapping)};
    return $expressions{ $case->{op} }->();
}

sub expected {
    my $expect = $_[0]{expect};
    return $expect if ref $expect ne 'HASH';
    return $expect->{removed} ? $expect->{runs} : 'error';
}

my $json = JSON::PP->new->allow_nonref;
my @cases = map { $json->decode($_) } split /\n/, slurp_file("$ENV{DATA_DIR}/yarn/vectors.jsonl");
cmp_ok(scalar @cases, '>', 0, 'there are cases');

foreach my $way ([ 'one at a time', \&by_steps ], [ 'by the aggregate', \&by_aggregate ]) {
    my $script = join '', map { 'SELECT attempt($$' . expression($_, $way->[1]) . "\$\$);\n" } @cases;
    my @results = split /\n/, $server->safe_psql('postgres', $script);
    is_deeply($json->decode(shift @results), expected($_), "$_->{id}, built $way->[0]")
      foreach @cases;
}

$server->stop;
done_testing();
