package show

import (
	"strconv"
	"strings"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// InterfaceTable lists a node's capturing interfaces. It is empty if there are none.
func InterfaceTable(interfaces []*treelinev1.Interface) string {
	if len(interfaces) == 0 {
		return ""
	}
	t := NewTable("INTERFACE", "LINK", ">OUTAGES", ">FRAMES", ">KERNEL DROPS")
	for _, i := range interfaces {
		link := "up"
		if !i.GetUp() {
			link = Alarm.Render("down")
		}
		t.Add(Printable(i.GetName()), link, Count(i.GetOutages()), Count(i.GetFrames()), Count(i.GetDropped()))
	}
	return t.String()
}

// ExportsText describes an input of flow exports.
func ExportsText(in *treelinev1.Input) string {
	var text Labelled
	exports := in.GetExports()
	total := exports.GetTotal()
	records, datagrams := Counted(total.GetRecords(), "record"), Counted(total.GetDatagrams(), "datagram")
	packets := Counted(in.GetIpPackets(), "IP packet")
	text.Line("Read", "%s in %s, for %s (%s)", records, datagrams, packets, Bytes(in.GetIpBytes()))
	const dropped = "%s with no rate, %s with no template, %s malformed, %s not exports, %s over the limit of exporters"
	text.Line("Dropped", dropped,
		Counted(total.GetUnratedRecords(), "record"), Counted(total.GetUndecodedSets(), "set"),
		Count(total.GetMalformed()), Count(exports.GetNotExport()), Count(exports.GetRefused()))
	if total.GetCopies() > 0 {
		text.Line("Copies", "%s delivered again, and left out", Counted(total.GetCopies(), "datagram"))
	}
	if exports.SocketBufferBytes != nil {
		text.Line("Socket", "%s dropped from a buffer of %s", Counted(exports.GetSocketDropped(), "datagram"),
			Bytes(exports.GetSocketBufferBytes()))
	}
	if exports.GetStrangers() > 0 {
		strangers, last := Counted(exports.GetStrangers(), "datagram"), Printable(exports.GetLastStranger())
		text.Line("Strangers", "%s from outside --exporters, the last from %s", strangers, last)
	}
	for _, note := range exports.GetNotes() {
		text.Line("Note", "%s", Printable(note))
	}
	return text.String() + ExporterTable(exports.GetExporters())
}

// ExporterTable lists exporters, with their rates and faults.
func ExporterTable(exporters []*treelinev1.Exporter) string {
	if len(exporters) == 0 {
		return ""
	}
	t := NewTable("EXPORTER", "FORMAT", ">RECORDS", ">1 IN", ">LONGEST", ">NO TEMPLATE", ">LOST")
	for _, e := range exporters {
		rates := Absent
		if stated := e.GetRates(); len(stated) > 0 {
			rates = rateText(stated[0])
			if len(stated) > 1 {
				rates += " to " + rateText(stated[len(stated)-1])
			}
		}
		longest := time.Duration(e.GetLongestRecordS() * float64(time.Second)).Round(time.Second)
		t.Add(Printable(e.GetAddress()), Printable(strings.Join(e.GetFormats(), ", ")), Count(e.GetRecords()), rates,
			longest.String(), Count(e.GetUndecodedSets()), Count(e.GetLost()))
	}
	return t.String()
}

func rateText(rate float64) string { return strconv.FormatFloat(rate, 'f', -1, 32) }
