# Every place that raises an NG error gives a hint, and none advises giving something up or getting round a guard.
# sql/hints.sql follows the hints.
use strict;
use warnings;

use File::Find;
use FindBin;
use PostgreSQL::Test::Utils;
use Test::More;

my $losing = qr/releas|cancel|delet|drop|truncat|unregister|replace_nodes|give (?:back|up)/i;
my $bypassing = qr/disable|bypass|superuser|replication_role|plain SQL|INSERT|UPDATE/;
my $balanced = qr/(\((?:[^()"]++|"(?:[^"\\]|\\.)*+"|(?-1))*+\))/;

chdir "$FindBin::Bin/../.." or die "Cannot enter the top folder: $!\n";
my (@files, $places);
find({ wanted => sub { push @files, $_ if /[.](?:c|sql)\z/ }, no_chdir => 1 }, 'src');

foreach my $file (sort @files) {
    my $source = slurp_file($file);
    next if $source !~ /ERRCODE_NG_|'NG\d/;

    while ($source =~ /\bereport$balanced/g) {
        my $report = $1;
        next if $report !~ /ERRCODE_NG_/;
        $places++;
        my ($hint) = $report =~ /,\s*errhint$balanced\s*[,)]/;
        ok($hint, "$file: there is always a hint") or diag($report);
        unlike($hint // '', qr/$losing|$bypassing/, '  whose words are safe');
    }

    # What is left may only test for these codes.
    $source =~ s/\bereport$balanced//g;
    $source =~ s/(?:[=!]=|case|ERRCODE_TO_CATEGORY\()\s*ERRCODE_NG_\w+|WHEN(?:(?: OR)? SQLSTATE 'NG\d+')+//g;
    is(join(' ', $source =~ /(ERRCODE_NG_\w+|'NG\d+')/g), '', "$file names its codes within ereport");
}
cmp_ok($places, '>=', 6, 'the places are found');

done_testing();
