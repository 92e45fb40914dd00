-- The record of changes, which begins here, and its consumers.
\i src/events/events.sql
\i src/polling/consumers.sql
\i src/polling/poll.sql
