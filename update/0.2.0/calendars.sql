-- What is free and what is booked over time.
\i src/placement/openings.sql
\i src/history/usage.sql
\i src/console/calendar.sql
\i src/console/report_map.sql
\i src/console/report_calendar.sql
\i src/console/report_charts.sql
