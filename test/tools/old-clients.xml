<?xml version="1.0" encoding="UTF-8"?>
<!-- Kafka's old Java clients, with the codec libraries of their time. test/tools/install fetches each profile into a folder of its name. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.klamm</groupId>
  <artifactId>old-clients</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-clients</artifactId>
      <version>${kafka.version}</version>
    </dependency>
  </dependencies>
  <profiles>
    <profile>
      <id>0.8.2</id>
      <properties><kafka.version>0.8.2.2</kafka.version></properties>
      <dependencies>
        <!-- The Scala clients: kafka.javaapi.producer.Producer and SimpleConsumer. -->
        <dependency>
          <groupId>org.apache.kafka</groupId>
          <artifactId>kafka_2.11</artifactId>
          <version>${kafka.version}</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>0.9.0</id>
      <properties><kafka.version>0.9.0.1</kafka.version></properties>
    </profile>
    <profile>
      <id>0.10.0</id>
      <properties><kafka.version>0.10.0.1</kafka.version></properties>
    </profile>
    <profile>
      <id>0.10.2</id>
      <properties><kafka.version>0.10.2.2</kafka.version></properties>
    </profile>
    <profile>
      <id>2.8</id>
      <properties><kafka.version>2.8.2</kafka.version></properties>
    </profile>
  </profiles>
</project>
