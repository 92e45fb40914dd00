# Running SQL, timing it and printing the comparisons.
package Bench::Timing;

use strict;
use warnings;

use Exporter 'import';
use File::Temp 'tempdir';
use FindBin;
use List::Util qw(max min);

our @EXPORT = qw(query new_database script expect_rows race in_background once fastest_of restart
  throughput heading faster costs does_work note);

# The machine's speed drifts, so quick calls get many short rounds.
my ($ROUNDS, $QUICK_ROUNDS, $QUICK_MICROSECONDS) = (5, 20, 20_000);
my $SECONDS_A_ROUND = 0.05;
my $folder = tempdir(DIR => $ENV{SCRATCH} // '/tmp', CLEANUP => 1);

$ENV{PGOPTIONS} = '-c search_path=nodegroup,public -c jit=off -c client_min_messages=warning';  ## no critic

sub output_of {
    my @command = @_;
    open my $pipe, '-|', @command or die "Cannot run $command[0]: $!\n";
    my $output = do { local $/ = undef; <$pipe> };
    close $pipe or die "@command failed.\n";
    chomp $output;
    return $output;
}

sub psql { output_of(qw(psql -X -q -A -t -v ON_ERROR_STOP=1), @_) }

# Each argument is a transaction of its own, all in one session.
sub query { psql(map { ('-c', $_) } @_) }

# Runs a file of bench/sql with psql variables.
sub script {
    my ($name, %variables) = @_;
    psql((map { ('-v', "$_=$variables{$_}") } keys %variables), '-f', "$FindBin::Bin/sql/$name.sql");
}

sub new_database {
    psql(qw(-d postgres -c), 'DROP DATABASE IF EXISTS bench WITH (FORCE)', '-c', 'CREATE DATABASE bench');
    $ENV{PGDATABASE} = 'bench';  ## no critic
    query('CREATE EXTENSION nodegroup');
}

sub restart { output_of(qw(pg_ctl restart --silent --mode=fast --log), "$ENV{SCRATCH}/server.log") }

sub file_with {
    my ($text) = @_;
    my $file = File::Temp->new(DIR => $folder, UNLINK => 0);
    print {$file} "$text\n";
    close $file or die "Cannot write $file: $!\n";
    return $file->filename;
}

# A pgbench script must do the job it is timed for. Its variables take their lowest values.
sub expect_rows {
    my ($expected, $script) = @_;
    my %lowest = $script =~ /^\\set (\w+) random\((\d+),/mg;
    my $sql = $script =~ s/^\\set.*\n//mgr =~ s/(?<!:):([a-z]\w*)/$lowest{$1}/gr =~ s/;?\s*$//r;
    my $rows = query("SELECT count(*) FROM ($sql) q");
    $rows == $expected or die "$rows rows, not $expected, came from: $sql\n";
}

# The time of each of so many calls, in microseconds, as a client sees it.
sub latencies {
    my ($file, $calls) = @_;
    return map { $_->{time} } logged_calls($file, $calls, 1);
}

# Runs so many calls in each client. Gives the client, the time and the end of each, in microseconds.
sub logged_calls {
    my ($file, $calls, $clients) = @_;
    output_of(qw(pgbench -n -M prepared -l), "--log-prefix=$folder/log", '-c', $clients, '-t', $calls, '-f', $file);
    my ($log) = glob "$folder/log.*";
    open my $lines, '<', $log or die "Cannot read $log: $!\n";
    my @fields = map { [split] } <$lines>;
    close $lines;
    unlink $log;
    return map { +{ client => $_->[0], time => $_->[2], end => $_->[4] * 1e6 + $_->[5] } } @fields;
}

sub percentile {
    my ($share, @times) = @_;
    @times = sort { $a <=> $b } @times;
    return $times[ int($share * $#times + 0.5) ];
}

# pgbench logs whole microseconds, which is coarse beside the quickest calls. So this is the median of
# grouped data: the times that tie with the middle one count as spread evenly over its microsecond.
sub median {
    my @times = @_;
    my $middle = percentile(0.5, @times);
    my $below = grep { $_ < $middle } @times;
    my $tied = grep { $_ == $middle } @times;
    return $middle - 0.5 + (@times / 2 - $below) / $tied;
}

# Times pgbench scripts in alternating rounds. Gives for each its lowest median of a round, and the
# 99th percentile of all calls. A first argument {calls => N} fixes the calls of a round. It may
# also give the `rounds`, and the scripts' `databases`.
sub race {
    my @scripts = @_;
    my %options = ref $scripts[0] ? %{ shift @scripts } : ();
    my @runners = map { +{ file => file_with($_), medians => [], all => [] } } @scripts;

    my $rounds = $options{rounds} // ($options{calls} ? $ROUNDS : $QUICK_ROUNDS);
    for my $runner (@runners) {
        local $ENV{PGDATABASE} = $runner->{database} = shift @{ $options{databases} // [] } // $ENV{PGDATABASE};
        my $warm = min(latencies($runner->{file}, 3));
        $rounds = $ROUNDS if $warm > $QUICK_MICROSECONDS;
        $runner->{calls} = $options{calls} // max(2, int($SECONDS_A_ROUND * 1e6 / max($warm, 50)));
    }
    for (1 .. $rounds) {
        for my $runner (@runners) {
            local $ENV{PGDATABASE} = $runner->{database};
            my (undef, @times) = latencies($runner->{file}, $runner->{calls} + 1);    # the first loads caches
            push @{ $runner->{medians} }, median(@times);
            push @{ $runner->{all} },     @times;
        }
    }
    return map { +{ median => min(@{ $_->{medians} }), p99 => percentile(0.99, @{ $_->{all} }) } } @runners;
}

# Calls a second, and their 99th percentile. It counts from when every client has loaded its caches
# with its first call, until the last call ends.
sub throughput {
    my ($script, $clients, $calls) = @_;
    my @calls = logged_calls(file_with($script), $calls, $clients);
    my %first_end;
    $first_end{ $_->{client} } //= $_->{end} for @calls;
    my $start = max values %first_end;
    @calls = grep { $_->{end} > $start } @calls;
    return { rate => @calls * 1e6 / ($calls[-1]{end} - $start), p99 => percentile(0.99, map { $_->{time} } @calls) };
}

# Calls `work` while another session runs scripts, each at its own rate a second.
sub in_background {
    my ($work, %rates) = @_;
    my $rate = 0;
    $rate += $_ for values %rates;
    my $pid = open my $pipe, '-|', qw(pgbench -n -M prepared -T 600 -R), $rate,  ## no critic
      map { ('-f', file_with($_) . "\@$rates{$_}") } keys %rates
      or die "Cannot run pgbench: $!\n";
    my @results = eval { $work->() };
    my $error = $@;
    kill 'TERM', $pid;
    close $pipe;
    die $error if $error;
    ($? & 127) == 15 or die "The writer stopped early.\n";
    return @results;
}

# Times the last statement once, after the others in the same session.
sub once {
    my @statements = @_;
    my $timed = pop @statements;
    my ($milliseconds) = query(@statements, '\timing on', $timed) =~ /^Time: ([\d.]+) ms/m;
    return { median => $milliseconds * 1000 };
}

sub fastest_of {
    my ($count, $measure) = @_;
    return { median => min(map { $measure->()->{median} } 1 .. $count) };
}

sub duration {
    my ($microseconds) = @_;
    return sprintf '%.1f us', $microseconds       if $microseconds < 100;
    return sprintf '%.0f us', $microseconds       if $microseconds < 1000;
    return sprintf '%.3g ms', $microseconds / 1e3 if $microseconds < 999_500;
    return sprintf '%.3g s', $microseconds / 1e6;
}

sub heading { print "\n== $_[0]\n" }
sub note    { printf "%-44s %s\n", @_ }

sub comparison {
    my ($job, $ours, $theirs, $other, $verdict) = @_;
    note($job, sprintf '%9s   %-26s %s', duration($ours->{median}),
        "$other " . duration($theirs->{median}), $verdict);
}

# Prints how many times faster than the plain SQL it is, and what it should be at least.
sub faster {
    my ($job, $ours, $sql, $target) = @_;
    my $ratio = $sql->{median} / $ours->{median};
    comparison($job, $ours, $sql, 'SQL', sprintf '%6.1fx faster%s', $ratio,
        $target ? " (target $target" . ($ratio < $target ? ', MISSED)' : ')') : '');
}

# Prints its cost as a multiple of something else, and what it should be at most.
sub costs {
    my ($job, $ours, $other, $theirs, $target) = @_;
    my $ratio = $ours->{median} / $theirs->{median};
    comparison($job, $ours, $theirs, $other, sprintf '%6.2fx that%s', $ratio,
        $target ? " (target $target" . ($ratio > $target ? ', MISSED)' : ')') : '');
}

# Prints its throughput as a share of a lone client's, and what that should be at least.
sub does_work {
    my ($job, $ours, $lone, $target) = @_;
    my $ratio = $ours->{rate} / $lone->{rate};
    note($job, sprintf '%7.0f/s   %-26s %6.2fx one%s', $ours->{rate}, '99% within ' . duration($ours->{p99}), $ratio,
        $target ? " (target $target" . ($ratio < $target ? ', MISSED)' : ')') : '');
}

1;
