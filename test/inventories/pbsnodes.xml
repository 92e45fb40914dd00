<Data>
<Node><name>ash-01</name><state>free</state><np>16</np><properties>r&amp;d,ssd</properties><status>loadave=0.25,physmem=1024kb</status></Node>
<Node><name>ash-02</name><state>down</state><np>8</np><gpus>2</gpus></Node>
</Data>
