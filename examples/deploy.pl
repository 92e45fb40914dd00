#!/usr/bin/env perl
# Runs a command whenever a booking starts or ends on some nodes. The server is named by PGHOST,
# PGDATABASE and libpq's other variables.
use strict;
use warnings;

use DBI;
use IO::Select;
use List::Util qw(max min);
use Time::HiRes qw(time);

my $BATCH_SIZE = 100;
my $LONGEST_WAIT = 1;    # In seconds. It bounds the delay where nodegroup.notify is off.

my ($consumer, @command) = @ARGV;
if (!@command) {
    print {*STDERR} "Usage: deploy.pl CONSUMER COMMAND [ARGUMENT...]\n";
    exit 2;
}

my $db = DBI->connect('dbi:Pg:', '', '', { RaiseError => 1, PrintError => 0, pg_enable_utf8 => 0 });
my $socket = IO::Select->new($db->{pg_socket});
$db->do('LISTEN nodegroup');

# No shell is involved, so names and labels stay text. If the command fails, the batch is rolled
# back, and comes again when the loop is restarted.
sub deploy {
    my ($event) = @_;
    local $ENV{OWNER} = $event->{owner} // '';
    local $ENV{LABELS} = $event->{labels} // '{}';
    return if system({ $command[0] } @command, @{$event}{qw(action reservation)}, @{ $event->{nodes} }) == 0;
    $db->rollback;
    die "The $event->{action} of reservation $event->{reservation} has failed.\n";
}

while (1) {
    1 while $db->pg_notifies;
    $db->begin_work;
    my ($seconds) = $db->selectrow_array('SELECT extract(epoch FROM nodegroup.next_event() - now())');
    my $deadline = time + min($seconds // $LONGEST_WAIT, $LONGEST_WAIT);
    my $events = $db->selectall_arrayref(
        q{SELECT action, reservation, owner, nodes, labels, detail ->> 'kind' AS kind FROM nodegroup.poll_events(?, ?)},
        { Slice => {} }, $consumer, $BATCH_SIZE);
    deploy($_) for grep { $_->{action} =~ /\A(?:start|end)\z/ && ($_->{kind} // '') ne 'maintenance' } @$events;
    $db->commit;
    $socket->can_read(max(0, $deadline - time)) unless @$events || $db->pg_notifies;
}
