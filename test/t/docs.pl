# The manual's SQL runs, its links lead somewhere, and its reference is complete.
use strict;
use warnings;

use File::Basename qw(dirname);
use FindBin;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $top = "$FindBin::Bin/../..";
my $server = PostgreSQL::Test::Cluster->new('docs');
$server->init;
$server->start;

sub leads_somewhere {
    my ($page, $link) = @_;
    my ($path, $anchor) = split /#/, $link;
    my $target = length $path ? dirname($page) . "/$path" : $page;
    return -e $target if !-e $target || !defined $anchor;
    return grep { lc(s/[^\w -]//gr =~ tr/ /-/r) eq $anchor } slurp_file($target) =~ /^#+ (.*)/mg;
}

foreach my $page (glob("'$top'/*.md '$top'/docs/*.md '$top'/docs/guides/*.md '$top'/examples/*.md")) {
    my $name = substr($page, length "$top/");
    my $text = slurp_file($page);
    my @links = ($text =~ s/^```.*?^```//msgr) =~ /\]\(([^):]+)\)/g;
    is(join(' ', grep { !leads_somewhere($page, $_) } @links), '', "$name: links") if @links;

    next if $name =~ m{^docs/guides/};    # guides.pl runs these.
    my @blocks = $text =~ /^```sql\n(.*?)^```/msg or next;
    $server->safe_psql('postgres', 'CREATE DATABASE page');
    unshift @blocks, 'CREATE EXTENSION nodegroup; SET search_path = nodegroup, public;'
      unless $name eq 'README.md';
    my ($status, undef, $errors) = $server->psql('page', join("\n;\n", @blocks));
    is($status, 0, "$name: SQL") or diag($errors);
    $server->safe_psql('postgres', <<'SQL');
DROP DATABASE page WITH (FORCE);
SELECT format('DROP ROLE %I', rolname) FROM pg_roles WHERE oid >= 16384 \gexec
SQL
}

my @names = split /\n/, $server->safe_psql('postgres', <<'SQL');
CREATE EXTENSION nodegroup;
LOAD 'nodegroup';
SELECT proname FROM pg_proc WHERE pronamespace = 'nodegroup'::regnamespace AND proname !~ '^_'
UNION SELECT typname FROM pg_type WHERE typnamespace = 'nodegroup'::regnamespace AND typname !~ '^_'
UNION SELECT name FROM pg_settings WHERE name LIKE 'nodegroup.%'
SQL
push @names, map { s/\W//gr } slurp_file("$top/src/pg/host.h") =~ /MAKE_SQLSTATE\((.*?)\)/g;
my $reference = slurp_file("$top/docs/reference.md");
cmp_ok(scalar @names, '>', 100, 'the public names are found');
is(join(' ', grep { $reference !~ /`\Q$_\E[`(]/ } @names), '', 'none is missing from the reference');

done_testing();
