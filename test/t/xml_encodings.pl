# XML inventories and jobs with letters beyond ASCII, in databases of any encoding.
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
}

done_testing();
