-- What is free and what is booked over time.
\i src/placement/openings.sql
