"""Files that people and other programs wrote: records, tables of results and FlexMatch rules."""
