"""Files and dataframes to tables, and tables to numbers."""
