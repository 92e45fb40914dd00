# The binary form of resources: through COPY, between encodings, and with damaged input.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init(extra => ['--encoding=UTF8', '--no-locale']);
$node->start;
$node->safe_psql('postgres', 'CREATE EXTENSION nodegroup; CREATE TABLE t (r nodegroup.resources)');
my $file = $node->basedir . '/copy';

# Returns the value that the bytes are read as, or the SQLSTATE.
sub received {
    my ($hex, $encoding) = @_;
    my (undef, $out, $error) = $node->psql(
        'postgres', qq{
        \\set VERBOSITY sqlstate
        COPY (SELECT '\\x$hex'::bytea) TO '$file' (FORMAT binary);
        TRUNCATE t;
        SET client_encoding = '$encoding';
        COPY t FROM '$file' (FORMAT binary);
        SET client_encoding = 'UTF8';
        TABLE t});
    return $error =~ /ERROR:\s+(\w+)/ ? $1 : $out;
}

is(received('0100026370757300021f406d656d6f727900327d00', 'UTF8'), 'cpus=8,memory=32GiB', 'pinned bytes');
is(received('010002620001014100020001', 'UTF8'), 'a=0.001,b=0.001', 'input is made canonical');
is(received('010001e9000101', 'LATIN1'), "\xc3\xa9=0.001", "names are in the client's encoding");
is(received('010001e9000101', 'UTF8'), '22021', 'an invalid character is refused');
is(received($_, 'UTF8'), '22P03', "\"$_\" is refused")
  for '', '020000', '0100017800', '01000000', '01000178007203e9', '0100027800010178000101';
is(
    $node->safe_psql(
        'postgres', q{SET client_encoding = 'LATIN1'; SELECT nodegroup._resources_send(U&'\00e9=0.001')}),
    '\x010001e9000101',
    'names are sent in it too');

done_testing();
