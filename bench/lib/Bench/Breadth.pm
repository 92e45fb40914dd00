# Every public function and view on two sizes of fleet, with the server's default settings.
package Bench::Breadth;

use strict;
use warnings;

use Exporter 'import';
use FindBin;
use List::Util 'min';

use Bench::Picks 'load_fleet';
use Bench::Timing;

our @EXPORT = qw(breadth);

my ($SMALL, $LARGE) = (5000, 50_000);

# The machine's speed drifts, so the two fleets take turns. In each round, the first run loads the
# session's caches. Each run is rolled back.
my ($ROUNDS, $RUNS) = (2, 3);

# The calls in bench/sql/breadth_calls.txt, as pairs of a label and a query.
sub calls {
    my $path = "$FindBin::Bin/sql/breadth_calls.txt";
    open my $lines, '<', $path or die "Cannot read $path: $!\n";
    my @calls = map { /^([^#].*?): (.*)/ ? [ $1, $2 ] : () } <$lines>;
    close $lines;
    return @calls;
}

# A function behind an operator counts as called by that operator.
sub expect_all_called {
    my @calls = @_;
    my $text = join "\n", map { $_->[1] } @calls;
    my @missing = grep { $text !~ /\b$_\b/ } split /\n/, query(<<~'SQL');
        SELECT proname FROM pg_proc p WHERE pronamespace = 'nodegroup'::regnamespace AND proname !~ '^_'
           AND NOT EXISTS (SELECT FROM pg_operator WHERE oprcode = p.oid)
        UNION SELECT relname FROM pg_class WHERE relnamespace = 'nodegroup'::regnamespace AND relname !~ '^_' AND relkind = 'v'
        SQL
    die "breadth_calls.txt has no call of: @missing.\n" if @missing;
}

# Counting whole rows makes the server work out every column, and sends none.
sub time_call {
    my ($sql, $size) = @_;
    local $ENV{PGDATABASE} = "breadth_$size";
    my @run = ('BEGIN', '\timing on', "SELECT count(q) FROM ($sql) q", '\timing off', 'ROLLBACK');
    my (undef, @milliseconds) = query('SET jit = on', (@run) x $RUNS) =~ /^Time: ([\d.]+) ms/mg;
    return 1000 * min(@milliseconds);
}

sub target_of {
    my ($label) = @_;
    return $label =~ /^plain SQL/ ? undef : $label =~ /, one / ? 2 : 12;
}

sub breadth {
    my @calls = calls();
    my %times;

    heading("Every function and view on $LARGE busy nodes, with JIT");
    for my $size ($SMALL, $LARGE) {
        load_fleet($size, idle => 'true', serials => 'true');
        expect_all_called(@calls);
        script('busy');
        script('breadth', n => $size);
        local $ENV{PGDATABASE} = 'postgres';
        query("ALTER DATABASE bench RENAME TO breadth_$size");
    }
    for my $call (@calls) {
        my ($label, $sql) = @$call;
        my %rounds;
        push @{ $rounds{$_} }, time_call($sql, $_) for ($SMALL, $LARGE) x $ROUNDS;
        $times{$_}{$label} = { median => min(@{ $rounds{$_} }) } for $SMALL, $LARGE;
    }
    local $ENV{PGDATABASE} = 'postgres';
    query(map { "DROP DATABASE breadth_$_ WITH (FORCE)" } $SMALL, $LARGE);

    my @labels = sort { $times{$LARGE}{$b}{median} <=> $times{$LARGE}{$a}{median} } keys %{ $times{$LARGE} };
    costs($_, $times{$LARGE}{$_}, "on $SMALL", $times{$SMALL}{$_}, target_of($_)) for @labels;
    note('a second or more (target none)', join('; ', grep { $times{$LARGE}{$_}{median} >= 1e6 } @labels) || 'none');
}

1;
