#!/bin/sh
# Prints the lead that $1 names. A real step would ask a database.
echo "loading $1" >&2
cat "leads/$1.json"
