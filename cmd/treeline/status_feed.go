package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func interfaceTable(interfaces []*treelinev1.Interface) string {
	if len(interfaces) == 0 {
		return ""
	}
	t := newTable("INTERFACE", "LINK", ">OUTAGES", ">FRAMES", ">KERNEL DROPS")
	for _, i := range interfaces {
		link := "up"
		if !i.GetUp() {
			link = alarm.Render("down")
		}
		t.add(printable(i.GetName()), link, humanCount(i.GetOutages()), humanCount(i.GetFrames()), humanCount(i.GetDropped()))
	}
	return t.String()
}

func exportsText(in *treelinev1.Input) string {
	var text labelled
	exports := in.GetExports()
	total := exports.GetTotal()
	text.line("Read", "%s in %s, for %s (%s)", counted(total.GetRecords(), "record"), counted(total.GetDatagrams(), "datagram"),
		counted(in.GetIpPackets(), "IP packet"), humanBytes(in.GetIpBytes()))
	text.line("Dropped", "%s with no rate, %s with no template, %s malformed, %s not exports, %s over the limit of exporters",
		counted(total.GetUnratedRecords(), "record"), counted(total.GetUndecodedSets(), "set"), humanCount(total.GetMalformed()),
		humanCount(exports.GetNotExport()), humanCount(exports.GetRefused()))
	if total.GetCopies() > 0 {
		text.line("Copies", "%s delivered again, and left out", counted(total.GetCopies(), "datagram"))
	}
	if exports.SocketBufferBytes != nil {
		text.line("Socket", "%s dropped from a buffer of %s", counted(exports.GetSocketDropped(), "datagram"),
			humanBytes(exports.GetSocketBufferBytes()))
	}
	if exports.GetStrangers() > 0 {
		text.line("Strangers", "%s from outside --exporters, the last from %s", counted(exports.GetStrangers(), "datagram"), printable(exports.GetLastStranger()))
	}
	for _, note := range exports.GetNotes() {
		text.line("Note", "%s", printable(note))
	}
	return text.String() + exporterTable(exports.GetExporters())
}

func exporterTable(exporters []*treelinev1.Exporter) string {
	if len(exporters) == 0 {
		return ""
	}
	t := newTable("EXPORTER", "FORMAT", ">RECORDS", ">1 IN", ">LONGEST", ">NO TEMPLATE", ">LOST")
	for _, e := range exporters {
		rates := absent
		if stated := e.GetRates(); len(stated) > 0 {
			if rates = rateText(stated[0]); len(stated) > 1 {
				rates += " to " + rateText(stated[len(stated)-1])
			}
		}
		longest := time.Duration(e.GetLongestRecordS() * float64(time.Second)).Round(time.Second)
		t.add(printable(e.GetAddress()), printable(strings.Join(e.GetFormats(), ", ")), humanCount(e.GetRecords()), rates,
			longest.String(), humanCount(e.GetUndecodedSets()), humanCount(e.GetLost()))
	}
	return t.String()
}

func rateText(rate float64) string { return strconv.FormatFloat(rate, 'f', -1, 32) }
