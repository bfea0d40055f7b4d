"""From files of characteristics to what was known about each row of the panel."""
