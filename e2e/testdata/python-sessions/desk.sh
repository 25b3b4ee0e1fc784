read -r call
echo '{"jsonrpc":"2.0","id":1,"result":'$$'}'
