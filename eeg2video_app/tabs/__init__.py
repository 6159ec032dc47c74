"""A module for each tab, or for each part of one."""
