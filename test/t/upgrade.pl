# pg_upgrade keeps every table, and the index works on the change log that it carries over.
use strict;
use warnings;
use Fleet;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'OLD_PG_CONFIG names no installation to upgrade from' unless $ENV{OLD_INSTALL};

# Checksums are the default from 18 on, and both clusters must agree.
my @init = (extra => ['--data-checksums']);
my $old = fleet_server('old', new => [ install_path => $ENV{OLD_INSTALL} ], init => \@init,
    columns => q{ALTER TABLE nodegroup.nodes ADD COLUMN asset_tag text DEFAULT 'none'});
$old->safe_psql('postgres', <<'SQL');
ALTER TABLE nodegroup.nodes ENABLE ROW LEVEL SECURITY;
CREATE INDEX by_asset_tag ON nodegroup.nodes (asset_tag);
CREATE TRIGGER sites_own BEFORE UPDATE ON nodegroup.dags FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
CREATE PUBLICATION fleet FOR TABLE nodegroup.nodes;
SQL
my $contents = fill_every_table($old);
agrees($old, 'the old server answers');
$old->stop;

my $new = PostgreSQL::Test::Cluster->new('new');
$new->init(@init);
chdir $new->basedir or die "cannot enter the folder for pg_upgrade's files: $!";
command_ok(
    [ 'pg_upgrade', '--no-sync', '--socketdir', $new->host,
        '--old-bindir', $old->config_data('--bindir'), '--old-datadir', $old->data_dir, '--old-port', $old->port,
        '--new-bindir', $new->config_data('--bindir'), '--new-datadir', $new->data_dir, '--new-port', $new->port ],
    'pg_upgrade from ' . $old->pg_version . ' to ' . $new->pg_version);
chdir '/' or die "cannot leave that folder: $!";
$new->start;
works_as_before($new, 'postgres', $contents);
is( $new->safe_psql('postgres', q{SELECT to_regclass('nodegroup.by_asset_tag'), tgname, tablename
                                  FROM pg_trigger, pg_publication_tables WHERE tgname = 'sites_own'}),
    'nodegroup.by_asset_tag|sites_own|nodes', "the site's additions are kept");
is( $new->safe_psql('postgres', q{DROP TRIGGER sites_own ON nodegroup.dags; SELECT name, missing FROM nodegroup.site_additions}),
    "asset_tag|f\nenabled|f", 'and so is their record, which follows new DDL');

done_testing();
