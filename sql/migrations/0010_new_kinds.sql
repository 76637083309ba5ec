-- Each kind of event has a state of its own.
SELECT;
