"""What users of xargs and GNU parallel type, and that means something else here."""
