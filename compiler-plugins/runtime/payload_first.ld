/* An embedded variant can map only what follows its own start, and it needs the search path in .dynstr. */
SECTIONS { .mvee.bundle : { KEEP(*(.mvee.bundle)) } } INSERT BEFORE .dynstr;
