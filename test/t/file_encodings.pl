# Inventories and jobs with letters beyond ASCII, in databases of any encoding.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init(extra => ['--encoding=UTF8', '--no-locale']);
$node->start;

my $e_acute = "\xC3\xA9";
my $name = "n${e_acute}_xE9_";

for my $encoding (qw(UTF8 LATIN1 EUC_JP SQL_ASCII)) {
    my $database = lc $encoding;
    $node->safe_psql('postgres', "CREATE DATABASE $database ENCODING '$encoding' TEMPLATE template0");
    my $found = $node->safe_psql(
        $database, qq{
        SET client_encoding = 'UTF8';
        CREATE EXTENSION nodegroup;
        SELECT name, properties -> 'features' FROM nodegroup.read_nodes(
            '<?xml version="1.0" encoding="UTF-8"?><Data><Node><name>$name</name><np>2</np>
             <properties>a&#233;,<![CDATA[b$e_acute]]></properties></Node></Data>');
        SELECT nodegroup.translate_job(
            '<JobDescription xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><!-- $e_acute --><Resources>
             <CandidateHosts><HostName>$name</HostName></CandidateHosts></Resources></JobDescription>') -> 'filter' ->> 0;
    });
    is($found, qq{$name|["a$e_acute", "b$e_acute"]\nname in ('$name')}, $encoding);

    # In SQL_ASCII each byte is a character, so there the server's own LIKE says no.
    is( $node->safe_psql(
            $database, qq{
            SET client_encoding = 'UTF8';
            SELECT FROM nodegroup.register_node('n1', '{"room": "a$e_acute"}');
            SELECT 'a$e_acute' LIKE 'a_', count(*) FROM nodegroup.pick('{"filter": "room like ''a_''"}')}),
        $encoding eq 'SQL_ASCII' ? 'f|0' : 't|1',
        '  and like counts characters');
}

is( $node->safe_psql(
        "latin1", qq{
        SET client_encoding = 'UTF8';
        SELECT name, properties, capacity
        FROM nodegroup.read_nodes(E'name;room;cpus\\nn1\\u00A0;$e_acute\\u00A0;1\\u00A0000')}),
    qq{n1|{"room": "$e_acute"}|cpus=1000},
    "no-break spaces in LATIN1");

done_testing();
