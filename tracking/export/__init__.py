"""Track exports: tables, label maps and videos."""
