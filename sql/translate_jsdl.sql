CREATE EXTENSION nodegroup;
\pset format unaligned
\pset tuples_only on
-- The request, or the error.
CREATE FUNCTION jsdl(resources text, application text DEFAULT '') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN nodegroup.translate_job(format(
        '<JobDefinition xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl" xmlns:site="urn:site"'
        ' xmlns:p="http://schemas.ggf.org/jsdl/2005/11/jsdl-posix"'
        ' xmlns:s="http://schemas.ogf.org/jsdl/2007/02/jsdl-spmd"><JobDescription>'
        '<Resources>%s</Resources><Application>%s</Application></JobDescription></JobDefinition>',
        resources, application));
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
CREATE FUNCTION tag(name text, content text) RETURNS text RETURN format('<%s>%s</%1$s>', name, content);
-- Every element that holds a range value
SELECT name, jsdl(tag(name, tag('Exact', '4.0'))) FROM unnest('{IndividualCPUCount,
    IndividualPhysicalMemory, IndividualVirtualMemory, IndividualDiskSpace, IndividualCPUSpeed,
    IndividualCPUTime, IndividualNetworkBandwidth, TotalCPUCount, TotalPhysicalMemory,
    TotalVirtualMemory, TotalDiskSpace, TotalCPUTime, TotalResourceCount}'::text[]) AS name;
-- The standard's example: no quantity lies within 0.00001 of 6.7777, and nodes are whole.
SELECT jsdl(tag(name, '<LowerBoundedRange>100.0</LowerBoundedRange><Exact>5.0</Exact>
    <Exact epsilon="0.00001">6.7777</Exact><Exact>7.0</Exact>
    <Range><LowerBound>50.3</LowerBound><UpperBound exclusiveBound="true">99.5</UpperBound></Range>'))
FROM unnest('{IndividualCPUCount,TotalResourceCount,IndividualCPUSpeed}'::text[]) AS name;
SELECT value || E'\n    ' || jsdl(tag('IndividualCPUCount', value)) FROM unnest(ARRAY[
    '<Exact epsilon="1">4</Exact>',
    '<Exact epsilon="0.00001">4</Exact>',
    '<LowerBoundedRange exclusiveBound="True">2</LowerBoundedRange>',
    '<UpperBoundedRange exclusiveBound="1">8</UpperBoundedRange>',
    '<Range><UpperBound>INF</UpperBound><LowerBound>1.6E1</LowerBound></Range>',
    '<Range><LowerBound>-INF</LowerBound><UpperBound>2</UpperBound></Range>',
    '<LowerBoundedRange>2</LowerBoundedRange><UpperBoundedRange>8</UpperBoundedRange>',
    '<Exact>0</Exact>',
    '<Exact>INF</Exact>',
    '<LowerBoundedRange>1e300</LowerBoundedRange>',
    '<Range><LowerBound exclusiveBound="true">2</LowerBound><UpperBound exclusiveBound="true">3</UpperBound></Range>',
    '<Range><LowerBound>8</LowerBound><UpperBound>2</UpperBound></Range>',
    '<Exact>NaN</Exact>',
    '<Exactly>2</Exactly>',
    '']) AS value;
-- The other elements
SELECT jsdl(tag('CandidateHosts', tag('HostName', ' n1 ') || tag('HostName', 'n2')) || tag('ExclusiveExecution', 'True'));
SELECT jsdl(tag('CandidateHosts', tag('HostName', '*.my_site.org') || tag('HostName', 'o''clock')));
SELECT jsdl(tag('OperatingSystem', tag('OperatingSystemVersion', '6.1') ||
                tag('OperatingSystemType', tag('OperatingSystemName', 'Linux')) || tag('Description', 'any')));
SELECT jsdl(tag('CPUArchitecture', tag('CPUArchitectureName', name))) FROM unnest('{x86,amd64,riscv,other}'::text[]) AS name;
SELECT jsdl('<FileSystem name="TMP"><DiskSpace><LowerBoundedRange>1000</LowerBoundedRange></DiskSpace></FileSystem>
    <FileSystem name="genomes"><FileSystemType>normal</FileSystemType><MountPoint>/g</MountPoint></FileSystem>');
SELECT jsdl(tag('FileSystem', tag('DiskSpace', tag('Exact', '10'))) || tag('TotalDiskSpace', tag('Exact', '25')));
SELECT jsdl(repeat(tag('TotalCPUCount', tag('Exact', '2')), 2));
SELECT jsdl(tag('IndividualCPUTime', tag('Exact', '10')), tag('p:POSIXApplication', tag('p:WallTimeLimit', '90')));
SELECT jsdl('', tag('s:SPMDApplication', tag('s:NumberOfProcesses', '8') || tag('s:ThreadsPerProcess', '2')));
SELECT jsdl('', tag('s:SPMDApplication', tag('s:NumberOfProcesses', '8') || tag('s:ProcessesPerHost', '4')));
-- An extension is refused until an alias explains it.
SELECT jsdl(tag('site:Accelerators', tag('Exact', '2')) || tag('site:Hall', 'east'));
INSERT INTO nodegroup.aliases (name, term) VALUES ('Accelerators', 'gpus'), ('Hall', 'room');
SELECT jsdl(tag('site:Accelerators', tag('Exact', '2')) || tag('site:Hall', 'east'));
SELECT jsdl(tag('site:TotalCPUCount', tag('Exact', '2')));
-- Any prefix, a wrapper, a stale declaration, and a prefix that is never declared
SELECT nodegroup.translate_job(E'\uFEFF\n<?xml version="1.0" encoding="UTF-16"?><Submit>
    <q:JobDefinition xmlns:q="http://schemas.ggf.org/jsdl/2005/11/jsdl"><q:JobDescription>
    <q:Application><lost:Executable>é</lost:Executable></q:Application><!-- <q:Resources/> -->
    <q:Resources><q:TotalResourceCount><q:Exact><![CDATA[3]]></q:Exact></q:TotalResourceCount></q:Resources>
    </q:JobDescription></q:JobDefinition></Submit>');
SELECT nodegroup.translate_job('<jsdl:JobDefinition xmlns:jsdl="urn:other"><jsdl:JobDescription/></jsdl:JobDefinition>');
SELECT nodegroup.translate_job('<!DOCTYPE a [<!ENTITY e SYSTEM "missing.txt">]><a>&e;</a>');
SELECT jsdl('</Resources></JobDescription><JobDescription><Resources>');
SELECT left(jsdl('<Unclosed>'), 5);
SELECT jsdl(repeat('<a/>', 100001));
DROP FUNCTION jsdl, tag;
DROP EXTENSION nodegroup;
