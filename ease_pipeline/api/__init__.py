"""This package is `ease api`. It checks who is calling, and passes the call on to the SQL functions."""
