<?xml version='1.0'?>
<qhost>
 <host name='global'><hostvalue name='num_proc'>-</hostvalue></host>
 <host name='ash-01'>
  <hostvalue name='arch_string'>lx-amd64</hostvalue>
  <hostvalue name='num_proc'>16</hostvalue>
  <hostvalue name='load_avg'>0.25</hostvalue>
  <hostvalue name='mem_total'>1.5G</hostvalue>
  <queue name='all.q'><queuevalue name='slots'>4</queuevalue></queue>
 </host>
</qhost>
