#!/usr/bin/env perl
# Books nodes through DBI. The server is named by PGHOST, PGDATABASE and libpq's other variables.
use strict;
use warnings;

use DBI;
use Time::HiRes qw(sleep);

my $USAGE = <<'END';
Usage: book.pl reserve NAME REQUEST
       book.pl extend ID UNTIL
       book.pl release ID
       book.pl list
END
my $ATTEMPTS = 8;
my %EXIT_STATUS = (NG001 => 3, NG002 => 4, NG003 => 5);

# Each command's statement. What the user typed only ever travels as a parameter.
my %STATEMENTS = (
    reserve => 'SELECT reservation, node, lower(during), upper(during)
                FROM nodegroup.reserve(name => ?, request => ?::jsonb)',
    extend => 'SELECT nodegroup.extend(?, ?)',
    release => 'SELECT nodegroup.release(?)',
    list => 'SELECT id, name, state, starts, ends, nodes
             FROM nodegroup.reservation_status WHERE owner = current_user');

sub fail {
    my ($status, $message) = @_;
    print {*STDERR} $message;
    exit $status;
}

# Above READ COMMITTED a booking can fail to serialize. It is then safe to run it again.
sub run_with_retries {
    my ($db, $statement, @parameters) = @_;
    foreach my $attempt (1 .. $ATTEMPTS) {
        my $rows = $db->selectall_arrayref($statement, undef, @parameters);
        return $rows unless $db->err;
        last if $db->state ne '40001' || $attempt == $ATTEMPTS;
        sleep(rand(0.01 * 2**$attempt));
    }
    fail($EXIT_STATUS{ $db->state } // 1, $db->errstr . "\n");
}

my ($command, @arguments) = @ARGV;
my $statement = $STATEMENTS{ $command // '' };
fail(2, $USAGE) unless $statement && @arguments == ($statement =~ tr/?//);

# Arguments and results stay bytes, in the client encoding.
my $db = DBI->connect('dbi:Pg:', '', '', { AutoCommit => 1, PrintError => 0, pg_enable_utf8 => 0 })
  or fail(1, DBI->errstr . "\n");
foreach my $row (@{ run_with_retries($db, $statement, @arguments) }) {
    print join("\t", map { $_ // '' } @$row), "\n" if @$row > 1;
}
$db->disconnect;
