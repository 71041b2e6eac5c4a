// The Cordon policy language, edition 1. docs/reference/language.md gives its meaning.
//
// Every decision needs one token of lookahead, so the generated parser is plain switch statements
// and an error is found at the first token that cannot be right. Keep it so, because the messages
// for errors rest on it. Which names, units and options exist is left to the checker.
//
// compiler/syntax/lexer.cpp drops a comma that ends a list, which would take two tokens to see.
grammar Cordon;

file : fileLine ((NL | ';') fileLine)* EOF ;

// What ends in a brace needs no separator after it.
fileLine : (policy | test)* (edition | use | param)? ;

edition : 'cordon' NUMBER ;
use : 'use' STRING ;
param : 'param' name paramOption* ;
paramOption : '=' STRING | 'under' STRING ;

policy : mainMark? 'policy' name NL* (parents NL*)? (ceilings NL*)?
         '{' policyLine ((NL | ';') policyLine)* '}' ;
mainMark : 'main' ;
parents : 'extends' names ;
ceilings : 'within' names ;
policyLine : section* setting? ;

setting
  : ('isolation' | 'terminal') name
  | ('workdir' | 'hostname') STRING
  | 'user' STRING userId?
  | 'root' STRING digest?
  | 'minimum' name STRING
  | 'waive' names STRING
  ;
userId : 'id' NUMBER ;
digest : 'digest' STRING ;

section
  : 'capabilities' NL* '{' capabilityRule? ((NL | ';') capabilityRule?)* '}'
  | 'syscalls' NL* '{' syscallRule? ((NL | ';') syscallRule?)* '}'
  | 'mounts' NL* '{' mountRule? ((NL | ';') mountRule?)* '}'
  | 'network' NL* '{' networkRule? ((NL | ';') networkRule?)* '}'
  | 'resources' NL* '{' limit? ((NL | ';') limit?)* '}'
  | 'env' NL* '{' envRule? ((NL | ';') envRule?)* '}'
  | 'audit' NL* '{' auditRule? ((NL | ';') auditRule?)* '}'
  | 'vm' NL* '{' vmRule? ((NL | ';') vmRule?)* '}'
  | 'python' NL* '{' pythonRule? ((NL | ';') pythonRule?)* '}'
  | 'mcp' NL* '{' mcpRule? ((NL | ';') mcpRule?)* '}'
  ;

capabilityRule : ('allow' | 'deny') names ;

syscallRule
  : 'default' action denial*
  | action syscall (',' NL* syscall)* (denial | guard)*
  ;
action : 'allow' | 'log' | 'trace' | 'ask' | 'deny' | 'trap' | 'kill-thread' | 'kill' ;
syscall : name | GROUP ;
denial : 'with' (name | NUMBER) | 'quiet' ;
guard : 'if' disjunction ;

disjunction : conjunction ('or' NL* conjunction)* ;
conjunction : negation ('and' NL* negation)* ;
negation : nots+='not'* comparison ;
comparison
  : bits ( op=('==' | '!=' | '<' | '<=' | '>' | '>=') bits
         | op='in' '(' NL* bits (',' NL* bits)* NL* ')' )?
  ;
bits : primary (ops+=('&' | '|') primary)* ;
primary : identifier (':' NUMBER)? | NUMBER | '(' NL* disjunction NL* ')' ;

mountRule
  : ( 'read' | 'write' | 'tmpfs' | 'keep' | 'overlay' | 'device' | 'socket' | 'file' | 'hide'
    | 'protect' ) strings mountOption*
  ;
mountOption : 'at' STRING | 'optional' | 'noexec' | 'size' quantity | '=' STRING ;

networkRule
  : ('allow' | 'ask' | 'deny') strings hostOption* ('{' httpRule? ((NL | ';') httpRule?)* '}')?
  | 'secret' name secretHosts secretForm?
  | 'publish' NUMBER (',' NL* NUMBER)*
  ;
hostOption : 'private' | 'quiet' | 'until' 'read' strings | budget ;
budget : 'upload' quantity | 'rate' NUMBER 'per' quantity ;
httpRule : httpAction? (WORD (',' NL* WORD)* strings | operation) httpOption? ;
operation
  : 'fetch' strings
  | 'push' strings pushRefs?
  | 'delete' strings deleteFrom
  | 'tool' strings toolPaths?
  ;
pushRefs : 'to' strings ;
deleteFrom : 'from' strings ;
toolPaths : 'at' strings ;
httpOption : 'quiet' ;
httpAction : 'allow' | 'ask' | 'deny' ;
secretHosts : 'for' strings ;
secretForm : ('header' | 'query') STRING | 'sigv4' ;

mcpRule : httpAction? 'tool' strings httpOption? ;

limit
  : ('memory' | 'swap' | 'cpu' | 'pids' | 'files' | 'io' | 'file-size' | 'output' | 'time') quantity
  ;

envRule : 'pass' names | 'set' name '=' STRING ;

auditRule : 'files' name | 'alert' name alertSubjects (alertOption | sinks)* | 'checkpoints' sinks ;
alertSubjects : 'on' names ;
alertOption : 'verdict' names | 'matching' strings | 'rate' NUMBER 'per' quantity | 'stop' ;
sinks : 'to' names ;

vmRule
  : ('kernel' | 'initrd' | 'image') STRING digest?
  | ('cpus' | 'memory' | 'disk' | 'bandwidth') quantity
  ;

pythonRule : ('allow' | 'deny') ('import' | 'builtin' | 'attribute') names ;

test : 'test' STRING subject? NL* '{' expectation? ((NL | ';') expectation?)* '}' ;
subject : 'for' name ;
expectation : action probe (denial | circumstance)* ;
circumstance : 'after' 'read' strings | budget ;
probe
  : ('read' | 'write' | 'execute' | 'connect') strings
  | 'http' WORD STRING
  | operation
  | ('import' | 'builtin' | 'attribute') names
  | 'syscall' name ('(' NL* (bits (',' NL* bits)* NL*)? ')')?
  ;

quantity : NUMBER WORD? ;  // `512MiB` or `512 MiB`
names : name (',' NL* name)* ;
strings : STRING (',' NL* STRING)* ;

// No word is reserved. Only `not` cannot name an argument.
name : identifier | 'not' ;
identifier
  : WORD | 'after' | 'alert' | 'allow' | 'and' | 'ask' | 'at' | 'attribute' | 'audit' | 'bandwidth'
  | 'builtin' | 'capabilities' | 'checkpoints' | 'connect' | 'cordon' | 'cpu' | 'cpus' | 'default'
  | 'delete' | 'deny' | 'device' | 'digest' | 'disk' | 'env' | 'execute' | 'extends' | 'fetch'
  | 'file' | 'file-size' | 'files' | 'for' | 'from' | 'header' | 'hide' | 'hostname' | 'http' | 'id'
  | 'if' | 'image' | 'import' | 'in' | 'initrd' | 'io' | 'isolation' | 'keep' | 'kernel' | 'kill'
  | 'kill-thread' | 'log' | 'main' | 'matching' | 'mcp' | 'memory' | 'minimum' | 'mounts'
  | 'network' | 'noexec' | 'on' | 'optional' | 'or' | 'output' | 'overlay' | 'param' | 'pass'
  | 'per' | 'pids' | 'policy' | 'private' | 'protect' | 'publish' | 'push' | 'python' | 'query'
  | 'quiet' | 'rate' | 'read' | 'resources' | 'root' | 'secret' | 'set' | 'sigv4' | 'size'
  | 'socket' | 'stop' | 'swap' | 'syscall' | 'syscalls' | 'terminal' | 'test' | 'time' | 'tmpfs'
  | 'to' | 'tool' | 'trace' | 'trap' | 'under' | 'until' | 'upload' | 'use' | 'user' | 'verdict'
  | 'vm' | 'waive' | 'with' | 'within' | 'workdir' | 'write'
  ;

WORD : [A-Za-z_] [A-Za-z0-9_.\-]* ;
GROUP : '@' [A-Za-z0-9_.\-]+ ;
NUMBER : '-'? [0-9] [A-Za-z0-9_.]* ;  // With its unit, if it has one.
STRING : '"' (~["\\\n] | '\\' ~'\n')* '"' ;
NL : '\n' ;
COMMENT : '#' ~'\n'* -> channel(HIDDEN) ;
SPACE : [ \t\r]+ -> skip ;

// No rule of the language takes these two. They let the parser, not the lexer, report the error.
OPEN_STRING : '"' (~["\\\n] | '\\' ~'\n')* ;
STRAY : . ;
