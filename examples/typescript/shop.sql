create table orders (number integer primary key, item text, status text);
insert into orders values (1041, 'kettle', 'at the depot');
