# Each guide's statements run in psql from an empty database, and print what the guide says.
# They share one server, as a reader's would, so the roles that one creates are there for the next.
#
# A `text` block right after a `sql` block is that block's output, in which "..." stands for any text
# within a line. A block without one may print anything but an error or a warning.
use strict;
use warnings;

use FindBin;
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

chdir "$FindBin::Bin/../.." or die "Cannot enter the top folder: $!\n";
my $server = PostgreSQL::Test::Cluster->new('guides');
$server->init(extra => [ '--no-locale', '--encoding=UTF8' ]);
$server->append_conf('postgresql.conf', "timezone = 'UTC'\ndatestyle = 'ISO'\njit = off");
$server->start;

# The widths of columns, and the counts of rows under them, are left out of the comparison.
sub without_layout {
    my ($output) = @_;
    my @lines = grep { !/\A(?:[-+]*|\(\d+ rows?\))\z/ } map { s/\A\s+|\s+\z//gr =~ s/\s+/ /gr } split /\n/, $output;
    return join "\n", @lines;
}

my @guides = glob 'docs/guides/*.md';
cmp_ok(scalar @guides, '>=', 3, 'the guides are found');
foreach my $guide (@guides) {
    my $text = slurp_file($guide);
    my @steps;
    while ($text =~ /^```sql\n(.*?)^```\n(?:\n```text\n(.*?)^```)?/msg) {
        push @steps, { sql => $1, stated => $2, line => 1 + (substr($text, 0, $-[0]) =~ tr/\n//) };
    }
    ok(scalar(grep { defined $_->{stated} } @steps), "$guide states results");

    $server->safe_psql('postgres', 'CREATE DATABASE guide');
    my ($script, $printed) = (join('', map { "$_->{sql}\\echo <end>\n" } @steps), '');
    IPC::Run::run([ 'psql', '-Xq', '-d', $server->connstr('guide') ], '<', \$script, '>&', \$printed);
    my @outputs = split /^<end>\n/m, $printed, -1;
    is(scalar @outputs, @steps + 1, "$guide runs to its end");

    foreach my $step (@steps) {
        my $output = shift(@outputs) // '';
        my $name = "$guide:$step->{line}";
        if (defined $step->{stated}) {
            my $pattern = join '[^\n]*', map { quotemeta } split /[.]{3}/, without_layout($step->{stated}), -1;
            ok(without_layout($output) =~ /\A$pattern\z/, "$name prints what it says") or diag($output);
        } else {
            unlike($output, qr/\b(?:ERROR|FATAL|WARNING):|^invalid command/m, "$name runs");
        }
    }
    $server->safe_psql('postgres', 'DROP DATABASE guide WITH (FORCE)');
}

done_testing();
