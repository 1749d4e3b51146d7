package toolproto

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// messagesPerMethod are its request, its response and its event, which follow each other in a [File].
const messagesPerMethod = 3

type location = descriptorpb.SourceCodeInfo_Location

// Split returns files that together declare what a [File] does, under the same full names. Each has
// at most maxBytes, unless one service or one method's messages take more. The first has the file's
// path and its first service. Split takes the file apart.
func Split(file *descriptorpb.FileDescriptorProto, maxBytes int) []*descriptorpb.FileDescriptorProto {
	if proto.Size(file) <= maxBytes {
		return []*descriptorpb.FileDescriptorProto{file}
	}
	s := splitter{whole: file, comments: map[[2]int32][]*location{}}
	for _, l := range file.GetSourceCodeInfo().GetLocation() {
		owner := [2]int32(l.GetPath())
		s.comments[owner] = append(s.comments[owner], l)
	}
	options := s.newFile("options")
	last := len(file.GetMessageType()) - 1
	s.moveMessage(options, last)

	// Messages go in small files, so that a question about one of them has a small answer.
	var messages []*descriptorpb.FileDescriptorProto
	var paths []string
	requestFiles := make([]*descriptorpb.FileDescriptorProto, last/messagesPerMethod)
	requestPlaces := make([]int32, len(requestFiles))
	for i, room := 0, 0; i < last; i++ {
		if i%messagesPerMethod == 0 {
			if room <= 0 {
				part := s.newFile(fmt.Sprint("messages_", len(messages)+1), options.GetName())
				messages, paths, room = append(messages, part), append(paths, part.GetName()), maxBytes/4
			}
			part := messages[len(messages)-1]
			requestFiles[i/messagesPerMethod], requestPlaces[i/messagesPerMethod] = part, int32(len(part.GetMessageType()))
		}
		room -= s.moveMessage(messages[len(messages)-1], i)
	}

	unary, streaming := s.newFile("tools", paths...), s.newFile("streaming_tools", paths...)
	s.moveService(unary, 0)
	s.moveService(streaming, 1)
	if proto.Size(unary) > maxBytes { // a service cannot be split, so each method's comment goes to its request
		info := unary.GetSourceCodeInfo()
		info.Location = slices.DeleteFunc(info.Location, func(l *location) bool {
			if len(l.Path) == 2 {
				return false
			}
			method := l.Path[3]
			l.Path = []int32{fileMessages, requestPlaces[method]}
			addComment(requestFiles[method], l)
			return true
		})
	}
	return append([]*descriptorpb.FileDescriptorProto{unary, streaming, options}, messages...)
}

type splitter struct {
	whole *descriptorpb.FileDescriptorProto
	// comments has those of each message and service, under the start of their paths.
	comments map[[2]int32][]*location
}

func (s splitter) newFile(name string, imports ...string) *descriptorpb.FileDescriptorProto {
	return &descriptorpb.FileDescriptorProto{
		Name:           new(strings.TrimSuffix(s.whole.GetName(), fileName) + name + ".proto"),
		Package:        s.whole.Package,
		Syntax:         s.whole.Syntax,
		Options:        s.whole.GetOptions(),
		Dependency:     slices.Concat(s.whole.GetDependency(), imports),
		SourceCodeInfo: new(descriptorpb.SourceCodeInfo),
	}
}

// moveMessage returns the bytes that it has moved.
func (s splitter) moveMessage(to *descriptorpb.FileDescriptorProto, index int) int {
	message := s.whole.GetMessageType()[index]
	bytes := s.moveComments(to, fileMessages, index, len(to.GetMessageType()))
	to.MessageType = append(to.MessageType, message)
	return bytes + proto.Size(message)
}

func (s splitter) moveService(to *descriptorpb.FileDescriptorProto, index int) {
	s.moveComments(to, fileServices, index, 0)
	to.Service = append(to.Service, s.whole.GetService()[index])
}

func (s splitter) moveComments(to *descriptorpb.FileDescriptorProto, kind int32, index, newIndex int) (bytes int) {
	for _, l := range s.comments[[2]int32{kind, int32(index)}] {
		l.Path = slices.Concat([]int32{kind, int32(newIndex)}, l.GetPath()[2:])
		addComment(to, l)
		bytes += proto.Size(l)
	}
	return bytes
}

func addComment(to *descriptorpb.FileDescriptorProto, l *location) {
	to.SourceCodeInfo.Location = append(to.SourceCodeInfo.Location, l)
}
