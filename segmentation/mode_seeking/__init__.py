"""QuickShift, MeanShift and MedoidShift on pixels."""
